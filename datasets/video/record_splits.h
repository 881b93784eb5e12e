#pragma once

#include <map>
#include <string>
#include <vector>

#include "datasets/video/scan.h"
#include "platform/core/json.h"

namespace phasor {

struct RecordSplits {
  /// By split, in the order of storage and with repeats: numbers among the usable records.
  std::map<std::string, std::vector<int64_t>> records;
  /// By set: its numbers of records that were taken and skipped, and that each split holds.
  Json sources;
};

/// Moves records to validation, repeats the others by their sets' weights, and shuffles each split.
/// Records that show the same file or the same frames, or that have no media and the same text,
/// stay in one split. Call it after the media are stored.
RecordSplits split_records(const VideoScan& scan, double val_fraction, uint64_t seed);

}  // namespace phasor
