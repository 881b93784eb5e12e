#include "datasets/image/classification/spill.h"

#include <algorithm>

#include "datasets/image/classification/check_image.h"
#include "datasets/io/bytes.h"
#include "datasets/io/progress.h"
#include "datasets/io/read_ahead.h"
#include "datasets/prepare/share_parts.h"

namespace phasor {
namespace {

constexpr int64_t kLeastImageWeight = int64_t{16} << 10;
constexpr int64_t kImageBytesAheadPerThread = int64_t{16} << 20;

std::string part_name(int64_t index) { return fmt::format("part-{:05}", index); }

struct PartItem {
  /// None at the end of a part.
  std::optional<CheckedImage> image;
  int32_t label = 0;
  SourceSplit split = SourceSplit::Train;
  int64_t source_bytes = 0;
};

/// Makes a job of each image of some parts, and one for the end of each part.
class ImageJobs {
 public:
  using Job = ReadAhead<PartItem>::Job;

  ImageJobs(const ImageJob& job, std::span<const int64_t> parts)
      : job_(&job), parts_(parts), reader_(job.options->input.image_field) {}

  std::optional<Job> next() {
    while (!parts_.empty()) {
      if (images_) {
        if (std::optional<SourceImage> image = images_()) return job_for(std::move(*image));
        images_ = nullptr;
      }
      const std::vector<ImagePart::Run>& runs = job_->plan->parts[parts_.front()].runs;
      if (run_ == runs.size()) {
        run_ = 0;
        parts_ = parts_.subspan(1);
        return Job{[] { return PartItem{}; }};
      }
      const auto& [container, units] = runs[run_];
      split_ = units[unit_].split;
      images_ = reader_.open(*container, units[unit_]);
      unit_ = (unit_ + 1) % units.size();
      if (unit_ == 0) ++run_;
    }
    return std::nullopt;
  }

 private:
  Job job_for(SourceImage image) const {
    const int64_t weight = std::max(image.size, kLeastImageWeight);
    return {[image = std::move(image), options = job_->options, split = split_] {
              return PartItem{check_image(image, *options), image.label, split, image.size};
            },
            weight};
  }

  const ImageJob* job_;
  std::span<const int64_t> parts_;
  size_t run_ = 0;
  size_t unit_ = 0;
  ImageReader reader_;
  ImageReader::Images images_;
  SourceSplit split_ = SourceSplit::Train;
};

/// The spills of one part that are being filled, one for each range.
class OpenSpills {
 public:
  OpenSpills(const ImageJob& job, int64_t part)
      : job_(&job), part_(part), open_(job.plan->ranges), receipt_{job.plan->parts[part].stamp} {
    receipt_.spills.resize(open_.size());
    // An older receipt must be gone before the spills that it lists are overwritten.
    job.out->remove_receipt(part_name(part));
  }

  void add(const PartItem& item) {
    const CheckedImage& image = *item.image;
    if (!image.problem.empty()) {
      receipt_.skipped.push_back(image.problem);
      if (item.split == SourceSplit::Val) ++receipt_.skipped_validation;
      if (item.split == SourceSplit::Test) ++receipt_.skipped_test;
      return;
    }
    ++(item.split == SourceSplit::Train ? receipt_.training
       : item.split == SourceSplit::Val ? receipt_.validation
                                        : receipt_.test);
    if (image.shrunk) ++receipt_.shrunk;
    Spill& spill = open_[job_->plan->range_of(image.hash)];
    const SpillKey key{.hash = image.hash,
                       .label = item.label,
                       .bytes = std::ssize(image.bytes),
                       .split = static_cast<int64_t>(item.split),
                       .offset = spill.image_bytes};
    spill.shard.add({{spill_fields()[0].name, image.bytes},
                     {spill_fields()[1].name, bytes_of(std::span(&key, 1))}});
    spill.image_bytes += key.bytes;
    // One unit can be much larger than a part should be.
    bytes_ += key.bytes;
    if (bytes_ >= 2 * job_->plan->shard_bytes) flush();
  }

  PartReceipt finish() {
    flush();
    job_->out->write_receipt(part_name(part_), receipt_);
    return std::move(receipt_);
  }

 private:
  struct Spill {
    ShardWriter shard{spill_fields()};
    int64_t image_bytes = 0;
  };

  void flush() {
    for (size_t range = 0; range < open_.size(); ++range) {
      if (open_[range].shard.records() == 0) continue;
      std::vector<ShardEntry>& written = receipt_.spills[range];
      written.push_back(job_->out->write_spill(
          open_[range].shard, fmt::format("{:02}-{:05}-{}", range, part_, written.size())));
    }
    open_ = std::vector<Spill>(open_.size());
    bytes_ = 0;
  }

  const ImageJob* job_;
  int64_t part_;
  std::vector<Spill> open_;
  int64_t bytes_ = 0;
  PartReceipt receipt_;
};

std::optional<PartReceipt> saved_part(const ImageJob& job, int64_t part, int64_t first_range) {
  const std::optional<Json> saved = job.out->read_receipt(part_name(part));
  if (!saved || saved->at("stamp") != job.plan->parts[part].stamp) return std::nullopt;
  PartReceipt receipt = *saved;
  const auto is_there = [&](const ShardEntry& spill) { return job.out->holds_spill(spill); };
  for (int64_t range = first_range; range < job.plan->ranges; ++range) {
    if (!std::ranges::all_of(receipt.spills.at(range), is_there)) return std::nullopt;
  }
  return receipt;
}

void spill_parts(const ImageJob& job, const std::vector<int64_t>& parts,
                 std::map<int64_t, PartReceipt>& receipts) {
  if (parts.empty()) return;
  int64_t total = 0;
  for (const int64_t part : parts) total += job.plan->parts[part].bytes;
  Progress progress("checking images", total, job.world.size());
  ImageJobs jobs(job, parts);
  ReadAhead<PartItem> items([&] { return jobs.next(); }, job.threads > 1 ? job.threads : 0,
                            job.threads * kImageBytesAheadPerThread);
  for (const int64_t part : parts) {
    if (job.out->failure_announced()) return;
    OpenSpills spills(job, part);
    int64_t uncounted = job.plan->parts[part].bytes;
    for (PartItem item = *items.next(); item.image; item = *items.next()) {
      spills.add(item);
      progress.add(item.source_bytes);
      uncounted -= item.source_bytes;
    }
    receipts[part] = spills.finish();
    progress.add(uncounted);
  }
  progress.show();
}

}  // namespace

const std::vector<Field>& spill_fields() {
  static const std::vector<Field> kFields{{"image", ValueType::UInt8}, {"key", ValueType::UInt8}};
  return kFields;
}

std::vector<PartReceipt> spill_images(const ImageJob& job, int64_t first_range) {
  return share_parts<PartReceipt>(
      std::ssize(job.plan->parts), *job.out, job.world,
      [&](int64_t part) { return saved_part(job, part, first_range); },
      [&](const std::vector<int64_t>& parts, std::map<int64_t, PartReceipt>& receipts) {
        spill_parts(job, parts, receipts);
      });
}

}  // namespace phasor
