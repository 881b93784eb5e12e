#include "datasets/image/classification/prepare.h"

#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/classification/shuffle_sort.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/image/readers/scan.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/ranks.h"
#include "datasets/prepare/source_splits.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// Large collections have some copies by chance. More than one image in this many is a mistake.
constexpr int64_t kImagesPerCopy = 20;

void check_image_options(const PrepareImagesOptions& options) {
  if (options.input.sources.empty()) fail("expected at least one source file or folder");
  check_val_fraction(options.val_fraction.value_or(0));
  check_range("--quality", options.quality, 1, 100);
  check_range("--max-skipped", options.max_skipped, 0);
  check_range_or_zero("--max-side", options.max_side, 1, kMaxImageSide, "to keep every size");
  check_shard_bytes(options.shard_bytes);
}

/// How many training images go to validation. Refuses a split that would be empty.
int64_t validation_images(const Catalog& catalog, const PartResult& checked, double fraction,
                          const fs::path& source) {
  for (const SourceSplit split : kSourceSplits) {
    if (checked.count(stored_name(split)) > 0 || !catalog.has(split)) continue;
    fail("{}: expected a {} image that can be decoded, found none", source, split_in_words(split));
  }
  return validation_count(fraction, checked.count("train"));
}

void finish_images(const OutputFolder& out, const ClassMap& classes, const PartResult& checked,
                   const PartResult& shuffled) {
  if (shuffled.count("copies") * kImagesPerCopy > shuffled.count("images")) {
    log::warn(
        "{} of the {} images are exact copies of others; do the sources hold an archive and "
        "what was unpacked from it?",
        shuffled.count("copies"), shuffled.count("images"));
  }
  if (checked.count("shrunk") > 0) log::info("images shrunk: {}", checked.count("shrunk"));
  Manifest manifest = ImageDataset::manifest_for(classes);
  manifest.splits = shuffled.shards;
  out.finish(manifest, {{ClassMap::kFile, classes.text()}}, checked.skipped);
}

}  // namespace

void prepare_images(const PrepareImagesOptions& options, const Communicator& world) {
  check_image_options(options);
  const int threads = threads_for(options.threads);
  Catalog catalog;
  world.on_root([&] {
    catalog = scan_images(options.input, options.out, options.val_fraction == 1, threads);
  });
  broadcast_list(
      "sources", world, [&] { return pack_catalog(catalog); },
      [&](const Json& packed) { catalog = unpack_catalog(packed); });
  const ImagePlan plan = plan_images(catalog, options.shard_bytes);
  const bool has_val = catalog.has(SourceSplit::Val);
  const bool has_test = catalog.has(SourceSplit::Test);
  const double val_fraction = has_val ? 0 : image_val_fraction(options.val_fraction, has_test);
  // --max-skipped is no part of this, so that raising it keeps the work.
  OutputFolder out(options.out,
                   {{"command", "prepare images"},
                    {"--val-fraction", catalog.has(SourceSplit::Train) ? val_fraction : 1},
                    {"--max-side", options.max_side},
                    {"--quality", options.max_side > 0 ? options.quality : 0},
                    {"--image-field", options.input.image_field},
                    {"--shard-bytes", options.shard_bytes}});
  if (!out.begin_unless_done(plan.stamp, world)) return;
  log::info("preparing {} of images in {} classes{}", format_bytes(catalog.bytes()),
            catalog.classes.count(),
            has_val || has_test ? ", in the splits that their names give" : "");
  if (!catalog.has(SourceSplit::Train) && options.val_fraction != 1) {
    log::warn("all sources are named for validation or testing, so there is nothing to train on");
  }

  const ImageJob job{&options, &plan, &out, threads, world};
  std::vector<PartResult> ranges = finished_ranges(job);
  const std::vector<PartResult> parts = spill_images(job, std::ssize(ranges));
  const PartResult checked = sum_of_parts(parts);
  world.on_root([&] {
    out.report_skipped(checked.skipped, options.max_skipped, "images", "cannot be decoded");
  });
  warn_unless_whole_imagenet(catalog.classes.count(), checked.count("found train"),
                             checked.count("found val"));
  const int64_t to_val =
      validation_images(catalog, checked, val_fraction, options.input.sources.front());
  shuffle_images(job, parts, ImageDataset::manifest_for(catalog.classes).fields, to_val, ranges);
  world.on_root([&] { finish_images(out, catalog.classes, checked, sum_of_parts(ranges)); });
}

}  // namespace phasor
