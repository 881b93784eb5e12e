#include "datasets/image/classification/shuffle_plan.h"

#include <algorithm>
#include <array>
#include <bit>

#include "datasets/io/bytes.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// Part of the manifest's checksum of the sources: raising it makes finished data sets out of date.
constexpr int kImagePlanVersion = 1;
constexpr int64_t kLeastChosenBytes = int64_t{8} << 20;
constexpr int64_t kMostChosenBytes = int64_t{256} << 20;
constexpr int64_t kImagePartsWanted = 64;
constexpr int64_t kShardsPerRange = 16;
constexpr int64_t kMostRanges = 16;

std::string stamp_of_part(const ImagePart& part, const ImagePlan& plan) {
  Checksum sum;
  sum.add(fmt::format("{} {} {}", kImagePlanVersion, plan.shard_bytes, plan.ranges));
  for (const auto& [container, units] : part.runs) {
    sum.add(container->stamp);
    for (const Unit& unit : units) {
      const std::array facts{unit.bytes, unit.position, static_cast<int64_t>(unit.split)};
      sum.add(facts.data(), sizeof(facts));
      sum.add(container->folders[unit.folder]);
      sum.add(container->file_name(unit));
      sum.add(bytes_of(container->labels_of(unit)));
    }
  }
  return sum.hex();
}

}  // namespace

ImagePlan plan_images(const Catalog& catalog, int64_t shard_bytes) {
  const int64_t total = catalog.bytes();
  if (shard_bytes == 0) {
    const auto even = static_cast<int64_t>(std::bit_floor<uint64_t>(total / kImagePartsWanted));
    shard_bytes = std::clamp(even, kLeastChosenBytes, kMostChosenBytes);
  }
  ImagePlan plan{shard_bytes,
                 std::clamp<int64_t>(total / shard_bytes / kShardsPerRange, 1, kMostRanges)};
  for (const Container& container : catalog.containers) {
    for (const Unit& unit : container.units) {
      if (plan.parts.empty() || plan.parts.back().bytes >= shard_bytes) plan.parts.emplace_back();
      ImagePart& part = plan.parts.back();
      if (part.runs.empty() || part.runs.back().container != &container) {
        part.runs.push_back({&container, {&unit, 1}});
      } else {
        part.runs.back().units = {part.runs.back().units.data(), &unit + 1};
      }
      part.bytes += unit.bytes;
    }
  }
  Checksum sum;
  sum.add(catalog.classes.text());
  for (ImagePart& part : plan.parts) {
    part.stamp = stamp_of_part(part, plan);
    sum.add(part.stamp);
  }
  plan.stamp = sum.hex();
  return plan;
}

}  // namespace phasor
