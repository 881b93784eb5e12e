#include "datasets/prepare/output_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <utility>

#include "datasets/io/listing.h"
#include "datasets/io/threads.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr std::string_view kRemedy = "remove it, or choose another --out";
constexpr std::string_view kRequestFile = "request.json";
constexpr const char* kSkippedFile = "skipped.txt";
constexpr std::string_view kSpillExtension = ".spill";

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("{}: expected a folder to write to: {}", folder, error.message());
  return {fs::begin(entries), fs::end(entries)};
}

bool is_shard(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.ends_with(".h5") &&
         std::ranges::any_of(std::array{"train-", "val-", "test-", "media-"},
                             [&](const char* split) { return name.starts_with(split); });
}

[[noreturn]] void refuse_repair(const fs::path& folder) {
  fail("{}: cannot be repaired, since the sources now give other shards; {}", folder, kRemedy);
}

std::string as_lines(const std::vector<std::string>& lines) {
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

bool lies_in(const fs::path& folder, const ShardEntry& shard) {
  std::error_code missing;
  return std::cmp_equal(fs::file_size(folder / shard.file, missing), shard.bytes);
}

}  // namespace

// Ranks outlive a killed mpirun by a second, and may still write when the next attempt starts.
// Scratch names of its own keep each process apart; what they then publish is identical.
OutputFolder::OutputFolder(fs::path folder, Json request)
    : folder_(std::move(folder)),
      work_(folder_ / kWorkFolder),
      request_(std::move(request)),
      writer_(fmt::format("{:08x}", std::random_device()())) {
  if (folder_.empty()) fail("--out: expected a folder, found an empty name");
}

fs::path OutputFolder::scratch(std::string_view name) const {
  return work_ / fmt::format("{}.{}.scratch", name, writer_);
}

void OutputFolder::check_request(const Json& earlier) const {
  for (const auto& [key, value] : request_.items()) {
    const Json before = earlier.contains(key) ? earlier[key] : Json();
    if (before != value) {
      fail("{}: holds a different preparation ({}: {} there, {} now); {}", folder_, key,
           dump_json(before), dump_json(value), kRemedy);
    }
  }
}

std::set<std::string> OutputFolder::damaged_files() const {
  const Manifest manifest = read_manifest(folder_);
  check_request(manifest.preparation);
  if (manifest.preparation.value("content", "") != content_) {
    fail(
        "{}: holds a different preparation (the sources have changed since, or how Phasor reads "
        "them); {}",
        folder_, kRemedy);
  }
  const auto files = manifest.checksums();
  std::vector<std::string> damaged(files.size());
  for_each_index(std::ssize(files), usable_cores(), [&](int64_t index) {
    const auto& [name, checksum] = files[index];
    if (!size_of_file(folder_ / name) || checksum_of_file(folder_ / name) != checksum)
      damaged[index] = name;
  });
  std::erase(damaged, "");
  return {damaged.begin(), damaged.end()};
}

void OutputFolder::check_unfinished() const {
  if (std::error_code unreadable; !fs::exists(folder_, unreadable)) return;
  const std::vector<fs::path> entries = entries_of(folder_);
  if (fs::exists(work_ / kRequestFile)) {
    // An attempt that wrote no shard has left nothing to mix with.
    if (std::ranges::any_of(entries, is_shard)) check_request(read_json(work_ / kRequestFile));
    return;
  }
  for (const fs::path& entry : entries) {
    if (is_junk_file(entry)) continue;
    const auto ours = [&](const fs::path& file) {
      return file == partial_path(work_ / kRequestFile);
    };
    if (entry == work_ && std::ranges::all_of(entries_of(work_), ours)) continue;
    fail("{}: expected a new or empty folder, found {} in it; choose another --out", folder_,
         entry.filename());
  }
}

void OutputFolder::begin() const {
  create_folder(work_);
  const bool same = fs::exists(work_ / kRequestFile) && read_json(work_ / kRequestFile) == request_;
  for (const fs::path& entry : entries_of(work_)) {
    const bool is_work = entry.extension() == ".json" || entry.extension() == kSpillExtension;
    const bool keep = entry.filename() == kRequestFile || (same && is_work);
    if (!keep) fs::remove(entry);
  }
  write_json(work_ / kRequestFile, request_);
}

ShardEntry OutputFolder::write_shard(const ShardWriter& shard, std::string_view split,
                                     std::string_view label, bool is_draft) const {
  const std::string name = fmt::format("{}-{}.h5", split, label);
  if (!repairing_) return shard.write(scratch(name), folder_ / name);
  const std::vector<ShardEntry>& listed = repairing_->splits.at(std::string(split));
  const auto before = std::ranges::find(listed, name, &ShardEntry::file);
  if (before == listed.end() || before->digest != shard.digest()) {
    if (!is_draft) refuse_repair(folder_);
    return {.file = name};
  }
  return damaged_.contains(name) ? shard.write(scratch(name), folder_ / name) : *before;
}

bool OutputFolder::begin_unless_done(const std::string& content, const Communicator& world) {
  content_ = content;
  Json damaged;  // null unless the data set is finished
  world.on_root([&] {
    std::error_code ignored;
    if (!fs::exists(folder_ / kManifestFile, ignored)) {
      check_unfinished();
    } else if (damaged = damaged_files(); damaged.empty()) {
      log::info("{} is already prepared from these sources", folder_);
      fs::remove_all(work_, ignored);  // A kill just after the manifest was written leaves it.
      return;
    } else {
      log::warn("{}: rebuilding what is damaged or missing: {:.300}", folder_,
                fmt::format("{}", fmt::join(damaged.get<std::set<std::string>>(), ", ")));
    }
    begin();
  });
  damaged = Json::parse(world.broadcast(dump_json(damaged)));
  if (damaged.is_null()) return true;
  damaged.get_to(damaged_);
  if (!damaged_.empty()) world.together([&] { repairing_ = read_manifest(folder_); });
  return !damaged_.empty();
}

void OutputFolder::write_records(Manifest& manifest, std::string_view split, int64_t count,
                                 const std::function<bool(const ShardWriter&)>& is_full,
                                 const std::function<void(ShardWriter&, int64_t)>& add) const {
  std::vector<ShardEntry>& shards = manifest.splits[std::string(split)];
  for (int64_t i = 0; i < count;) {
    ShardWriter shard(manifest.fields);
    for (; i < count && !is_full(shard); ++i) add(shard, i);
    shards.push_back(write_shard(shard, split, fmt::format("{:05}", shards.size())));
  }
}

bool OutputFolder::holds(const ShardEntry& shard) const {
  return !damaged_.contains(shard.file) && lies_in(folder_, shard);
}

ShardEntry OutputFolder::write_spill(const ShardWriter& shard, std::string_view label) const {
  const std::string name = fmt::format("{}{}", label, kSpillExtension);
  return shard.write(scratch(name), work_ / name);
}

bool OutputFolder::holds_spill(const ShardEntry& spill) const { return lies_in(work_, spill); }

void OutputFolder::report_skipped(const std::vector<std::string>& skipped, int64_t allowed,
                                  std::string_view things, std::string_view fault) const {
  constexpr size_t kShown = 20;
  if (skipped.empty()) return;
  const std::string shown = fmt::format(
      "\n  {}{}", fmt::join(std::span(skipped).first(std::min(skipped.size(), kShown)), "\n  "),
      skipped.size() > kShown ? fmt::format("\n  and {} more", skipped.size() - kShown) : "");
  if (std::ssize(skipped) <= allowed) {
    log::warn("{} that {} are skipped, and listed in {}:{}", things, fault, folder_ / kSkippedFile,
              shown);
    return;
  }
  write_file_atomically(work_ / kSkippedFile, as_lines(skipped));
  fail(
      "{0} of the {1} {2}, and --max-skipped allows {3}:{4}\n{5} lists them. "
      "Fix them, or pass --max-skipped {0} to skip them; the work so far is kept",
      skipped.size(), things, fault, allowed, shown, work_ / kSkippedFile);
}

void OutputFolder::finish(Manifest manifest, std::map<std::string, std::string> attachments,
                          const std::vector<std::string>& skipped) const {
  if (!skipped.empty()) attachments[kSkippedFile] = as_lines(skipped);
  const auto has_draft = [](const auto& split) {
    return std::ranges::any_of(split.second, [](const ShardEntry& s) { return s.digest.empty(); });
  };
  if (repairing_ && (std::ranges::any_of(manifest.splits, has_draft) ||
                     manifest.fingerprint() != repairing_->fingerprint()))
    refuse_repair(folder_);
  for (const auto& [name, bytes] : attachments) {
    write_file_atomically(folder_ / name, bytes);
    manifest.attachments[name] = checksum_of(bytes);
  }
  std::set<fs::path> listed;
  for (const auto& [name, checksum] : manifest.checksums()) listed.insert(name);
  for (const fs::path& entry : entries_of(folder_)) {
    if (is_shard(entry) && !listed.contains(entry.filename())) fs::remove(entry);
  }
  manifest.preparation = request_;
  manifest.preparation["content"] = content_;
  write_manifest(folder_, manifest);
  std::error_code still_in_use;
  fs::remove_all(work_, still_in_use);
}

}  // namespace phasor
