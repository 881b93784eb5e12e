#include "datasets/image/dense/prepare.h"

#include <fmt/ranges.h>

#include <set>

#include "datasets/image/dense/annotation_checker.h"
#include "datasets/io/bytes.h"
#include "datasets/io/listing.h"
#include "datasets/io/threads.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/resumable_parts.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr uint64_t kDenseShardBytes = uint64_t{256} << 20;
constexpr size_t kDenseImagesPerShard = 20'000;

/// The images of one shard.
struct DensePart {
  std::span<const AnnotatedFile> items;
  std::string stamp;
};

/// Validation comes first, then training, then the test split.
void order_and_split(std::vector<AnnotatedFile>& items, std::optional<double> fraction) {
  std::ranges::sort(items, {}, [](const AnnotatedFile& item) {
    return std::tuple(item.split != SourceSplit::Val, item.split, checksum_bits(item.record.name),
                      item.record.id);
  });
  if (items.front().split == SourceSplit::Val) return;
  const int64_t count =
      validation_count(image_val_fraction(fraction, items.back().split == SourceSplit::Test),
                       std::ranges::count(items, SourceSplit::Train, &AnnotatedFile::split));
  for (AnnotatedFile& item : std::span(items).first(count)) item.split = SourceSplit::Val;
}

/// An image counts by its size alone, so that a second run does not read them all.
std::vector<DensePart> cut_dense_parts(std::span<const AnnotatedFile> items) {
  std::vector<DensePart> parts;
  while (!items.empty()) {
    size_t count = 0;
    uint64_t bytes = 0;
    std::string stamps;
    for (; count < std::min(items.size(), kDenseImagesPerShard) && bytes < kDenseShardBytes &&
           items[count].split == items[0].split;
         ++count) {
      const AnnotatedFile& item = items[count];
      const uint64_t own = fs::file_size(item.image);
      bytes += own;
      stamps += fmt::format("{} {} {} {} {} {} {} {}\n", item.record.name,
                            item.split == SourceSplit::Val, own, item.record.id, item.size.rows,
                            item.size.columns, item.mask.empty() ? "" : stamp_of(item.mask),
                            checksum_of(bytes_of(item.record.objects)));
    }
    if (items[0].split == SourceSplit::Test) stamps += "test";
    parts.push_back({items.first(count), checksum_of(stamps)});
    items = items.subspan(count);
  }
  return parts;
}

std::string split_of(const DensePart& part) { return stored_name(part.items[0].split); }

/// A result's `details` are the classes that occur in its part. Collective.
std::vector<PartResult> write_dense_parts(const DenseScan& scan,
                                          const std::vector<DensePart>& sources,
                                          const OutputFolder& out, int threads,
                                          const Communicator& world) {
  std::vector<PartPlan> plans;
  plans.reserve(sources.size());
  for (const DensePart& part : sources)
    plans.push_back({fmt::format("part-{:05}", plans.size()), part.stamp, std::ssize(part.items)});
  ResumableParts parts(out, std::move(plans), world);
  // A skipped image may have been fixed without a change of its size.
  parts.resume([](const PartResult& part) { return part.skipped.empty(); });
  const AnnotationChecker check(scan);
  return parts.run("checking images", [&](PartResult& part, Progress& progress) {
    const DensePart& source = sources[part.index];
    std::vector<AnnotationChecker::Result> results(source.items.size());
    for_each_index(std::ssize(results), threads, [&](int64_t i) {
      results[i] = check(source.items[i]);
      progress.add(1);
    });
    ShardWriter shard(DenseDataset::manifest_for(scan.kind, {}).fields);
    std::set<int64_t> classes;
    for (AnnotationChecker::Result& result : results) {
      classes.merge(result.classes);
      if (result.is_rotated) ++part.counts["rotated"];
      if (result.problem.empty()) {
        std::exchange(result.record, {}).add_to(shard, scan.kind);
      } else {
        part.skipped.push_back(result.problem);
      }
    }
    part.details = classes;
    part.counts["labelled " + split_of(source)] = std::ssize(classes);
    if (shard.records() == 0) return;
    part.shards[split_of(source)].push_back(
        out.write_shard(shard, split_of(source), fmt::format("{:05}", part.index)));
  });
}

std::optional<SourceSplit> dense_split_called(std::string_view name) {
  const std::string word = to_lower(name);
  return split_called(word == "training" ? "train" : word == "testing" ? "test" : word);
}

void warn_of_absent(const ClassMap& classes, const std::set<int64_t>& present) {
  constexpr size_t kShown = 10;
  std::vector<std::string> absent;
  for (int64_t label = 0; label < classes.count(); ++label) {
    if (!present.contains(label)) absent.push_back(classes.labels[label]);
  }
  if (absent.empty()) return;
  log::warn("{} of the {} classes never occur: {}{}", absent.size(), classes.count(),
            fmt::join(std::span(absent).first(std::min(kShown, absent.size())), ", "),
            absent.size() > kShown ? ", ..." : "");
}

void finish_dense(const DenseScan& scan, const std::vector<PartResult>& parts,
                  const OutputFolder& out, int64_t max_skipped) {
  PartResult sum = sum_of_parts(parts);
  sum.skipped.insert(sum.skipped.begin(), scan.problems.begin(), scan.problems.end());
  const bool has_masks = scan.kind == kSegmentKind;
  out.report_skipped(sum.skipped, max_skipped,
                     has_masks ? "images and masks" : "images and annotations", "cannot be used");
  for (const SourceSplit split : kSourceSplits) {
    if (std::ranges::count(scan.items, split, &AnnotatedFile::split) == 0) continue;
    const std::string name = stored_name(split);
    if (sum.shards[name].empty()) fail("none of the images for \"{}\" can be used", name);
    if (sum.count("labelled " + name) == 0)
      log::warn("no image for \"{}\" has {}", name, has_masks ? "a labelled pixel" : "an object");
  }
  std::set<int64_t> present;
  for (const PartResult& part : parts) present.merge(part.details.get<std::set<int64_t>>());
  warn_of_absent(scan.classes, present);
  if (const int64_t rotated = sum.count("rotated"); rotated > 0)
    log::info("images rotated upright, as their EXIF data says: {}", rotated);
  Manifest manifest = DenseDataset::manifest_for(scan.kind, scan.category_ids);
  manifest.splits = sum.shards;
  out.finish(manifest, {{ClassMap::kFile, scan.classes.text()}}, sum.skipped);
}

}  // namespace

SourceSplit dense_split(const fs::path& name, const fs::path& folder) {
  std::string own = folder_name(folder);
  std::erase_if(own, [](char c) { return c >= '0' && c <= '9'; });
  SourceSplit split = dense_split_called(own).value_or(SourceSplit::Train);
  for (const fs::path& part : name) {
    split =
        dense_split_called(part.string()).value_or(split_named_in(part.string()).value_or(split));
  }
  return split;
}

void prepare_dense(const std::function<DenseScan()>& scan_sources,
                   const PrepareDenseOptions& options, const Communicator& world) {
  check_val_fraction(options.val_fraction.value_or(0));
  check_range("--max-skipped", options.max_skipped, 0);
  const int threads = threads_for(options.threads);
  DenseScan scan;
  std::vector<DensePart> parts;
  world.together([&] {
    scan = scan_sources();
    if (scan.items.empty()) {
      fail("found no image that can be used{}",
           scan.problems.empty() ? "" : "; for one, " + scan.problems.front());
    }
    order_and_split(scan.items, options.val_fraction);
    parts = cut_dense_parts(scan.items);
  });
  std::string stamps = scan.classes.text();
  for (const DensePart& part : parts) stamps += part.stamp;
  const bool has_masks = scan.kind == kSegmentKind;
  Json request{{"command", has_masks ? "prepare ade20k" : "prepare coco"}};
  if (has_masks) request.update({{"--labels", scan.category_ids}, {"--ignore", scan.ignored}});
  OutputFolder out(options.out, request);
  if (!out.begin_unless_done(checksum_of(stamps), world)) return;
  if (std::ranges::count(scan.items, SourceSplit::Train, &AnnotatedFile::split) == 0 &&
      options.val_fraction != 1)
    log::warn("all sources are named for validation or testing, so there is nothing to train on");

  const std::vector<PartResult> results = write_dense_parts(scan, parts, out, threads, world);
  world.on_root([&] { finish_dense(scan, results, out, options.max_skipped); });
}

}  // namespace phasor
