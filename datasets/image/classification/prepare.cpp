#include "datasets/image/classification/prepare.h"

#include <algorithm>
#include <cmath>

#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/classification/shuffle.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/image/readers/completeness.h"
#include "datasets/image/readers/splits.h"
#include "datasets/image/readers/survey.h"
#include "datasets/io/threads.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/skipped.h"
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

Catalog shared_catalog(const PrepareImagesOptions& options, int threads,
                       const Communicator& world) {
  Catalog catalog;
  std::string packed;
  world.on_root([&] {
    catalog = survey_images(options.input, options.out, options.val_fraction == 1, threads);
    if (world.size() > 1) packed = pack_catalog(catalog);
    if (packed.size() > INT32_MAX) {
      fail("the list of sources takes {}, but at most 2 GiB can go to other ranks; run on one",
           format_bytes(packed.size()));
    }
  });
  packed = world.broadcast(std::move(packed));
  if (!world.is_root()) catalog = unpack_catalog(packed);
  return catalog;
}

PartReceipt sum_of_parts(const std::vector<PartReceipt>& parts) {
  PartReceipt sum;
  for (const PartReceipt& part : parts) {
    sum.training += part.training;
    sum.validation += part.validation;
    sum.test += part.test;
    sum.shrunk += part.shrunk;
    sum.skipped_validation += part.skipped_validation;
    sum.skipped_test += part.skipped_test;
    sum.skipped.insert(sum.skipped.end(), part.skipped.begin(), part.skipped.end());
  }
  return sum;
}

/// How many training images go to validation. Refuses a split that would be empty.
int64_t images_to_hold_out(const Catalog& catalog, const PartReceipt& sum, double fraction,
                           const fs::path& source) {
  for (const auto& [split, images] : {std::pair(SourceSplit::Train, sum.training),
                                      {SourceSplit::Val, sum.validation},
                                      {SourceSplit::Test, sum.test}}) {
    if (images > 0 || !catalog.has(split)) continue;
    fail("{}: expected a {} image that can be decoded, found none", source, spoken_name(split));
  }
  return validation_count(fraction, sum.training);
}

void finish_images(const ImageJob& job, const ClassMap& classes, const PartReceipt& sum,
                   const std::vector<RangeReceipt>& ranges) {
  Manifest manifest = ImageDataset::manifest_for(classes);
  int64_t copies = 0;
  for (const RangeReceipt& range : ranges) {
    copies += range.copies;
    for (const auto& [split, shards] : range.shards) {
      std::ranges::copy(shards, std::back_inserter(manifest.splits[split]));
    }
  }
  const int64_t images = sum.training + sum.validation + sum.test;
  if (copies * kImagesPerCopy > images) {
    log::warn(
        "{} of the {} images are exact copies of others; do the sources hold an archive and "
        "what was unpacked from it?",
        copies, images);
  }
  if (sum.shrunk > 0) log::info("images shrunk: {}", sum.shrunk);
  std::map<std::string, std::string> attachments{{ClassMap::kFile, classes.text()}};
  if (!sum.skipped.empty()) attachments[std::string(kSkippedFile)] = skipped_text(sum.skipped);
  job.out->finish(manifest, attachments, job.plan->stamp);
}

}  // namespace

void prepare_images(const PrepareImagesOptions& options, const Communicator& world) {
  check_image_options(options);
  const int threads = threads_for(options.threads);
  const Catalog catalog = shared_catalog(options, threads, world);
  const ImagePlan plan = plan_images(catalog, options.shard_bytes);
  const bool has_val = catalog.has(SourceSplit::Val);
  const bool has_test = catalog.has(SourceSplit::Test);
  const double val_fraction = has_val ? 0 : share_to_hold_out(options.val_fraction, has_test);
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
  std::vector<RangeReceipt> ranges = finished_ranges(job);
  const std::vector<PartReceipt> parts = spill_images(job, std::ssize(ranges));
  const PartReceipt sum = sum_of_parts(parts);
  world.on_root([&] {
    report_skipped(out, sum.skipped, options.max_skipped, "images", "cannot be decoded");
  });
  warn_unless_whole_imagenet(
      catalog.classes.count(),
      sum.training + std::ssize(sum.skipped) - sum.skipped_validation - sum.skipped_test,
      sum.validation + sum.skipped_validation);
  const int64_t hold_out =
      images_to_hold_out(catalog, sum, val_fraction, options.input.sources.front());
  shuffle_images(job, parts, ImageDataset::manifest_for(catalog.classes).fields, hold_out, ranges);
  world.on_root([&] { finish_images(job, catalog.classes, sum, ranges); });
}

}  // namespace phasor
