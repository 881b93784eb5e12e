#include "datasets/text/readers/corpus.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "datasets/io/file_names.h"
#include "datasets/io/progress.h"
#include "datasets/prepare/ranks.h"
#include "datasets/text/readers/formats.h"
#include "platform/core/arithmetic.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kMinShardBytes = int64_t{4} << 20;
constexpr int64_t kMaxShardBytes = int64_t{256} << 20;
constexpr int64_t kPartsWanted = 64;

std::vector<Source> inspect_all(const std::vector<ListedFile>& files, const ReadOptions& options,
                                int64_t unit_bytes, int threads, const Communicator& world) {
  Progress progress("checking sources", divide_up(std::ssize(files) - world.rank(), world.size()),
                    world.size());
  auto facts = map_on_ranks<SourceFacts>(std::ssize(files), threads, world, [&](int64_t i) {
    SourceFacts found = inspect_source(files[i], options, unit_bytes);
    progress.add(1);
    return found;
  });
  world.together([&] {
    if (facts.size() != files.size())
      fail("the ranks see different source files; share one folder");
  });
  std::vector<Source> sources;
  sources.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i) sources.push_back({files[i], std::move(facts[i])});
  return sources;
}

template <class Test>
void leave_out(std::vector<Source>& sources, std::string_view why, const Test& test) {
  FileList tally;
  std::erase_if(sources, [&](const Source& source) {
    if (test(source)) tally.add(source.file.path);
    return test(source);
  });
  tally.warn_left_out(why);
}

/// Whether this is a README or a licence that was found in a folder.
bool describes_a_download(const Source& source) {
  const std::string name = to_lower(source.file.path.stem().string());
  return source.facts.format == SourceFormat::Text && !source.file.named_directly &&
         (name == "readme" || name == "license" || name == "licence");
}

/// A text file may be called validation.txt by chance. So the names of text files count only if all
/// but a README name a split, or if those that do hold most of the text, some of it for training.
void assign_splits(std::vector<Source>& sources, const std::vector<fs::path>& paths) {
  std::vector<ListedFile> files(sources.size());
  std::ranges::transform(sources, files.begin(), &Source::file);
  std::vector<NamedSplit> named = splits_named_by(files);
  bool all_named = true;
  int64_t lead = 0;  // The bytes in named files, less those in others.
  for (size_t i = 0; i < sources.size(); ++i) {
    if (describes_a_download(sources[i]) && !named[i]) continue;
    all_named = all_named && named[i];
    for (const int64_t bytes : sources[i].facts.unit_bytes) lead += named[i] ? bytes : -bytes;
  }
  const bool text_names_count =
      all_named || (lead > 0 && std::ranges::count(named, NamedSplit(SourceSplit::Train)) > 0);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!text_names_count && sources[i].facts.format == SourceFormat::Text) named[i].reset();
  }
  const SourceSplit unnamed = default_split(named, paths);
  for (size_t i = 0; i < sources.size(); ++i) sources[i].split = named[i].value_or(unnamed);
}

}  // namespace

bool Corpus::has(SourceFormat format) const {
  return std::ranges::any_of(sources, [&](const Source& s) { return s.facts.format == format; });
}

bool Corpus::has(SourceSplit split) const {
  return std::ranges::any_of(sources, [&](const Source& s) { return s.split == split; });
}

int64_t Corpus::bytes() const {
  int64_t bytes = 0;
  for (const Source& source : sources) {
    bytes = std::accumulate(source.facts.unit_bytes.begin(), source.facts.unit_bytes.end(), bytes);
  }
  return bytes;
}

std::vector<Part> Corpus::parts() const {
  std::vector<Part> parts;
  int64_t filled = shard_bytes;
  for (const Source& source : sources) {
    for (int64_t unit = 0; unit < std::ssize(source.facts.unit_bytes); ++unit) {
      if (filled >= shard_bytes) {
        parts.emplace_back();
        filled = 0;
      }
      Part& part = parts.back();
      if (part.empty() || unit == 0) part.push_back({&source, unit});
      part.back().end = unit + 1;
      part.back().bytes += source.facts.unit_bytes[unit];
      filled += source.facts.unit_bytes[unit];
    }
  }
  return parts;
}

std::string Corpus::summary() const {
  constexpr std::array<std::pair<SourceFormat, std::string_view>, 7> kNames{
      {{SourceFormat::Parquet, "Parquet"},
       {SourceFormat::Arrow, "Arrow"},
       {SourceFormat::JsonLines, "JSON Lines"},
       {SourceFormat::JsonList, "JSON"},
       {SourceFormat::Table, "CSV"},
       {SourceFormat::Tokens, "token"},
       {SourceFormat::Text, "text"}}};
  std::string text;
  for (const auto& [format, name] : kNames) {
    const auto count =
        std::ranges::count(sources, format, [](const Source& s) { return s.facts.format; });
    if (count > 0) text += fmt::format("{} {} file{}, ", count, name, count == 1 ? "" : "s");
  }
  return text + format_bytes(bytes());
}

std::string Corpus::checksum_of_names() const {
  Checksum sum;
  for (const Source& source : sources) sum.add(source.file.name.string() + '\0');
  return sum.hex();
}

std::string Corpus::checksum_of_content() const {
  Checksum sum;
  for (const Source& source : sources) sum.add(source.facts.stamp + '\0');
  return sum.hex();
}

Corpus scan_corpus(const std::vector<fs::path>& paths, const fs::path& out,
                   const ReadOptions& options, int64_t shard_bytes, int threads,
                   const Communicator& world) {
  std::vector<ListedFile> files;
  world.together([&] { files = list_files(paths, out); });
  const int64_t unit_bytes = std::min(shard_bytes > 0 ? shard_bytes : INT64_MAX, kMinShardBytes);
  Corpus corpus{inspect_all(files, options, unit_bytes, threads, world), shard_bytes};
  leave_out(corpus.sources, "as no source of documents (name one directly to see why)",
            [](const Source& source) { return source.facts.format == SourceFormat::LeftOut; });
  std::erase_if(corpus.sources, [](const Source& source) {
    return source.facts.format == SourceFormat::Companion;
  });
  world.together([&] { assign_splits(corpus.sources, paths); });
  const bool has_records = std::ranges::any_of(corpus.sources, [](const Source& source) {
    return source.facts.format != SourceFormat::Text;
  });
  if (has_records || corpus.has(SourceSplit::Val) || corpus.has(SourceSplit::Test)) {
    leave_out(corpus.sources, "as notes about the data", [&](const Source& source) {
      const bool stray = source.facts.format == SourceFormat::Text && !source.file.named_directly &&
                         !is_named_as_text(source.file.path);
      return describes_a_download(source) || (has_records && stray);
    });
  }
  if (shard_bytes == 0) {
    const auto even = std::bit_floor<uint64_t>(corpus.bytes() / kPartsWanted);
    corpus.shard_bytes = std::clamp(static_cast<int64_t>(even), kMinShardBytes, kMaxShardBytes);
  }
  return corpus;
}

}  // namespace phasor
