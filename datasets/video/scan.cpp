#include "datasets/video/scan.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "datasets/io/file_names.h"
#include "datasets/io/progress.h"
#include "datasets/io/threads.h"
#include "datasets/video/chat/llava.h"
#include "datasets/video/chat/shard_format.h"
#include "datasets/video/decode/sources.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

MediumSource source_of(const NamedMedium& named, const MixtureSet& set, const fs::path& file) {
  const fs::path& root = named.is_video ? set.video_root : set.image_root;
  const fs::path path = file_named(root.empty() ? file.parent_path() : root, named.name);
  return {path.string(), named.is_video, named.start, named.end,
          named.is_video ? set.folder_fps : 0};
}

class RecordScanner {
 public:
  explicit RecordScanner(VideoScan& scan) : scan_(&scan) {}

  void add(size_t set_number, size_t file, const AnnotationText& text) {
    const MixtureSet& set = scan_->sets[set_number];
    LlavaRecord parsed = parse_llava_record(text.json);
    ScannedRecord record{
        static_cast<uint32_t>(set_number),
        static_cast<uint32_t>(file),
        text.line,
        text.number,
        std::move(parsed.id),
        checksum_bits(text.json),
        parsed.media.empty() ? checksum_bits(dump_json(stored::turns_as_json(parsed.turns))) : 0,
        {},
        std::move(parsed.problem),
        parsed.has_extended_keys};
    const auto is_url = [](const NamedMedium& named) {
      return named.name.find("://") != std::string::npos;
    };
    if (const auto url = std::ranges::find_if(parsed.media, is_url); url != parsed.media.end()) {
      record.problem = fmt::format("expected a local file, found the URL {}", url->name);
      parsed.media.clear();
    }
    for (const NamedMedium& named : parsed.media) {
      const auto [entry, is_new] =
          numbers_.try_emplace(source_of(named, set, set.files[file]), scan_->media.size());
      if (is_new) scan_->media.push_back({entry->first});
      record.media.push_back(entry->second);
    }
    scan_->records.push_back(std::move(record));
  }

 private:
  VideoScan* scan_;
  std::map<MediumSource, int64_t> numbers_;
};

void read_annotations(VideoScan& scan) {
  RecordScanner scanner(scan);
  for (size_t number = 0; number < scan.sets.size(); ++number) {
    const size_t before = scan.records.size();
    visit_annotations(scan.sets[number], [&](size_t file, const AnnotationText& text) {
      scanner.add(number, file, text);
    });
    if (scan.records.size() == before) {
      fail("{}: expected a record, found none", scan.sets[number].files.front());
    }
  }
}

/// Adds the size and time of a file to `sum`, and returns whether it is a folder.
bool stamp_file(const fs::path& path, Checksum& sum) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
    if (errno == ENOENT) fail("no such file{}", letter_case_remark(path));
    fail("cannot be opened: {}", std::generic_category().message(errno));
  }
  sum.add(fmt::format("{} {} {}.{}\n", path.filename().string(), status.st_size,
                      status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
  return S_ISDIR(status.st_mode);
}

void look_for(ScannedMedium& medium) {
  const MediumSource& source = medium.source;
  Checksum sum;
  sum.add(fmt::format("{} {} {} {} {}\n", fs::absolute(source.path).lexically_normal().string(),
                      source.is_video, source.start.value_or(-1), source.end.value_or(-1),
                      source.folder_fps));
  try {
    if (stamp_file(source.path, sum) && source.is_video) {
      for (const fs::path& frame : list_frames(source.path)) stamp_file(frame, sum);
    }
  } catch (const UserError& error) {
    medium.problem = error.what();
  }
  medium.stamp = checksum_bits(sum.hex());
}

}  // namespace

std::string VideoScan::stamp() const {
  Checksum sum;
  for (const MixtureSet& set : sets) {
    sum.add(fmt::format("{} {} {}\n", set.name, set.split == "val", set.weight.value_or(0)));
    if (set.split == "test") sum.add(set.split);
  }
  for (const ScannedRecord& record : records) {
    sum.add(fmt::format("{} {}\n", record.set, record.json_hash));
    if (record.has_extended_keys) sum.add("+");
  }
  for (const ScannedMedium& medium : media) sum.add(&medium.stamp, sizeof(medium.stamp));
  return sum.hex();
}

bool VideoScan::is_usable(const ScannedRecord& record) const {
  return record.problem.empty() &&
         std::ranges::all_of(record.media, [&](int64_t i) { return media[i].problem.empty(); });
}

std::vector<std::string> VideoScan::skipped() const {
  std::vector<std::string> lines;
  for (const ScannedRecord& record : records) {
    if (is_usable(record)) continue;
    std::vector<std::string> reasons;
    if (!record.problem.empty()) reasons.push_back(record.problem);
    for (const int64_t i : record.media) {
      if (media[i].problem.empty()) continue;
      reasons.push_back(fmt::format("{}: {}", media[i].source.path, media[i].problem));
    }
    std::string line = fmt::format(
        "{}:{}: record {}{}: {}", sets[record.set].files[record.file], record.line, record.number,
        record.id.empty() ? "" : fmt::format(" (id {:.100})", record.id), fmt::join(reasons, "; "));
    std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, '?');
    lines.push_back(std::move(line));
  }
  return lines;
}

VideoScan scan_videos(const PrepareVideoOptions& options, int threads) {
  VideoScan scan{read_mixture(options)};
  read_annotations(scan);
  Progress progress("looking for files", std::ssize(scan.media), 1);
  for_each_index(std::ssize(scan.media), threads, [&](int64_t i) {
    look_for(scan.media[i]);
    progress.add(1);
  });
  return scan;
}

}  // namespace phasor
