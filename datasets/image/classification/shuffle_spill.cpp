#include "datasets/image/classification/shuffle_spill.h"

#include <algorithm>

#include "datasets/image/codecs/codec.h"
#include "datasets/image/geometry.h"
#include "datasets/image/readers/image_reader.h"
#include "datasets/io/bytes.h"
#include "datasets/io/read_ahead.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kLeastImageWeight = int64_t{16} << 10;
constexpr int64_t kImageBytesAheadPerThread = int64_t{16} << 20;

struct CheckedImage {
  /// As they are to be stored.
  std::string bytes;
  uint64_t hash = 0;
  bool shrunk = false;
  /// If it cannot be decoded: its origin and the reason.
  std::string problem;
};

/// Loads an image, decodes all of it, and shrinks it if the options say so.
CheckedImage check_image(const SourceImage& source, const PrepareImagesOptions& options) {
  if (!source.load) return {.problem = fmt::format("{}: {}", source.origin, source.problem)};
  // A failure to read may pass, so it stops the job and does not count against the image.
  CheckedImage checked{source.load()};
  try {
    checked.bytes = unclipped_grey(std::move(checked.bytes));
    const Image image = decode_image(checked.bytes);
    const auto [rows, columns] = image.size();
    const int64_t longer = std::max(rows, columns);
    if (options.max_side > 0 && longer > options.max_side) {
      const auto scaled = [&](int64_t side) {
        return std::max<int64_t>(1, ((side * options.max_side) + (longer / 2)) / longer);
      };
      checked.bytes = encode_jpeg(resize(image, {scaled(rows), scaled(columns)}, Filter::Bicubic),
                                  static_cast<int>(options.quality));
      checked.shrunk = true;
    }
  } catch (const UserError& error) {
    return {.problem = fmt::format("{}: {}", source.origin, error.what())};
  }
  checked.hash = checksum_bits(checked.bytes);
  return checked;
}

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
  OpenSpills(const ImageJob& job, PartResult& part)
      : job_(&job), part_(&part), open_(job.plan->ranges) {
    part.details = std::vector<Json>(open_.size(), Json::array());
  }

  void add(const PartItem& item) {
    const CheckedImage& image = *item.image;
    ++part_->counts["found " + stored_name(item.split)];
    if (!image.problem.empty()) {
      part_->skipped.push_back(image.problem);
      return;
    }
    ++part_->counts[stored_name(item.split)];
    if (image.shrunk) ++part_->counts["shrunk"];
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

  void flush() {
    for (size_t range = 0; range < open_.size(); ++range) {
      if (open_[range].shard.records() == 0) continue;
      Json& written = part_->details[range];
      written.push_back(job_->out->write_spill(
          open_[range].shard, fmt::format("{:02}-{:05}-{}", range, part_->index, written.size())));
    }
    open_ = std::vector<Spill>(open_.size());
    bytes_ = 0;
  }

 private:
  struct Spill {
    ShardWriter shard{spill_fields()};
    int64_t image_bytes = 0;
  };

  const ImageJob* job_;
  PartResult* part_;
  std::vector<Spill> open_;
  int64_t bytes_ = 0;
};

}  // namespace

const std::vector<Field>& spill_fields() {
  static const std::vector<Field> kFields{{"image", ValueType::UInt8}, {"key", ValueType::UInt8}};
  return kFields;
}

std::vector<PartResult> spill_images(const ImageJob& job, int64_t first_range) {
  std::vector<PartPlan> plans;
  plans.reserve(job.plan->parts.size());
  for (const ImagePart& part : job.plan->parts)
    plans.push_back({fmt::format("part-{:05}", plans.size()), part.stamp, part.bytes});
  ResumableParts parts(*job.out, std::move(plans), job.world);
  const std::vector<int64_t> unfinished = parts.resume([&](const PartResult& part) {
    const auto is_there = [&](const ShardEntry& spill) { return job.out->holds_spill(spill); };
    for (int64_t range = first_range; range < job.plan->ranges; ++range) {
      if (!std::ranges::all_of(spills_of(part, range), is_there)) return false;
    }
    return true;
  });
  ImageJobs jobs(job, unfinished);
  ReadAhead<PartItem> items([&] { return jobs.next(); }, job.threads > 1 ? job.threads : 0,
                            job.threads * kImageBytesAheadPerThread);
  return parts.run("checking images", [&](PartResult& part, Progress& progress) {
    OpenSpills spills(job, part);
    int64_t uncounted = job.plan->parts[part.index].bytes;
    for (PartItem item = *items.next(); item.image; item = *items.next()) {
      spills.add(item);
      progress.add(item.source_bytes);
      uncounted -= item.source_bytes;
    }
    spills.flush();
    progress.add(uncounted);
  });
}

}  // namespace phasor
