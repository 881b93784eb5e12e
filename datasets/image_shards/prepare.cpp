#include "datasets/image_shards/prepare.h"

#include <algorithm>
#include <cmath>

#include "datasets/classification/image_dataset.h"
#include "datasets/image_shards/shuffle.h"
#include "datasets/image_sources/completeness.h"
#include "datasets/image_sources/survey.h"
#include "datasets/images/codec.h"
#include "datasets/io/threads.h"
#include "datasets/shards/check_range.h"
#include "datasets/shards/skipped.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// Large collections have some copies by chance. More than one image in this many is a mistake.
constexpr int64_t kImagesPerCopy = 20;

void check_image_options(const PrepareImagesOptions& options) {
  if (options.input.sources.empty()) fail("expected at least one source file or folder");
  const bool is_share = options.val_fraction >= 0 && options.val_fraction <= 1;
  if (!is_share) fail("--val-fraction: expected 0 to 1, found {}", options.val_fraction);
  check_range("--quality", options.quality, 1, 100);
  check_range("--max-skipped", options.max_skipped, 0);
  const auto check = [](std::string_view name, int64_t value, int64_t least, int64_t most,
                        std::string_view zero) {
    if (value == 0 || (value >= least && value <= most)) return;
    fail("{}: expected {} to {}, or 0 {}, found {}", name, least, most, zero, value);
  };
  check("--max-side", options.max_side, 1, kMaxImageSide, "to keep every size");
  check("--shard-bytes", options.shard_bytes, 1024, int64_t{4} << 30, "to choose");
  check("--threads", options.threads, 1, 1024, "for all cores");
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
    sum.shrunk += part.shrunk;
    sum.skipped_validation += part.skipped_validation;
    sum.skipped.insert(sum.skipped.end(), part.skipped.begin(), part.skipped.end());
  }
  return sum;
}

/// How many training images go to validation. Refuses a split that would be empty.
int64_t images_to_hold_out(const Catalog& catalog, const PartReceipt& sum, double fraction,
                           const fs::path& source) {
  for (const auto& [split, images] :
       {std::pair(SourceSplit::Train, sum.training), {SourceSplit::Val, sum.validation}}) {
    if (images > 0 || !catalog.has(split)) continue;
    fail("{}: expected a {} image that can be decoded, found none", source,
         split == SourceSplit::Train ? "training" : "validation");
  }
  // 0.07 * 100 comes out a little over 7.
  const auto count =
      static_cast<int64_t>(std::ceil(fraction * static_cast<double>(sum.training) * (1 - 1e-14)));
  if (count > 0 && count == sum.training) {
    fail(
        "--val-fraction {} leaves none of the {} images to train on; lower it, or pass 1 to "
        "prepare for evaluation only",
        fraction, sum.training);
  }
  return count;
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
  if (copies * kImagesPerCopy > sum.training + sum.validation) {
    log::warn(
        "{} of the {} images are exact copies of others; do the sources hold an archive and "
        "what was unpacked from it?",
        copies, sum.training + sum.validation);
  }
  if (sum.shrunk > 0) log::info("images shrunk: {}", sum.shrunk);
  std::map<std::string, std::string> attachments{{ClassMap::kFile, classes.text()}};
  if (!sum.skipped.empty()) attachments[std::string(kSkippedFile)] = skipped_text(sum.skipped);
  job.out->finish(manifest, attachments, job.plan->stamp);
}

}  // namespace

void prepare_images(const PrepareImagesOptions& options, const Communicator& world) {
  check_image_options(options);
  const int threads = options.threads > 0 ? static_cast<int>(options.threads) : usable_cores();
  const Catalog catalog = shared_catalog(options, threads, world);
  const ImagePlan plan = plan_images(catalog, options.shard_bytes);
  const bool has_val = catalog.has(SourceSplit::Val);
  const double val_fraction = has_val ? 0 : options.val_fraction;
  // --max-skipped is no part of this, so that raising it keeps the work.
  const OutputFolder out(options.out,
                         {{"command", "prepare images"},
                          {"--val-fraction", catalog.has(SourceSplit::Train) ? val_fraction : 1},
                          {"--max-side", options.max_side},
                          {"--quality", options.max_side > 0 ? options.quality : 0},
                          {"--image-field", options.input.image_field},
                          {"--shard-bytes", options.shard_bytes}});
  bool done = false;
  world.on_root([&] {
    done = out.check(plan.stamp);
    if (!done) out.begin();
  });
  if (world.broadcast(done ? "done" : "") == "done") {
    log::info("{} is already prepared from these sources", options.out);
    return;
  }
  log::info("preparing {} of images in {} classes{}", format_bytes(catalog.bytes()),
            catalog.classes.count(), has_val ? ", in the splits that their names give" : "");
  if (!catalog.has(SourceSplit::Train) && options.val_fraction < 1) {
    log::warn("all sources are named for validation or testing, so there is nothing to train on");
  }

  const ImageJob job{&options, &plan, &out, threads, world};
  std::vector<RangeReceipt> ranges = finished_ranges(job);
  const std::vector<PartReceipt> parts = spill_images(job, std::ssize(ranges));
  const PartReceipt sum = sum_of_parts(parts);
  world.on_root([&] {
    report_skipped(out, sum.skipped, options.max_skipped, "images", "cannot be decoded");
  });
  warn_unless_whole_imagenet(catalog.classes.count(),
                             sum.training + std::ssize(sum.skipped) - sum.skipped_validation,
                             sum.validation + sum.skipped_validation);
  const int64_t hold_out =
      images_to_hold_out(catalog, sum, val_fraction, options.input.sources.front());
  shuffle_images(job, parts, ImageDataset::manifest_for(catalog.classes).fields, hold_out, ranges);
  world.on_root([&] { finish_images(job, catalog.classes, sum, ranges); });
}

}  // namespace phasor
