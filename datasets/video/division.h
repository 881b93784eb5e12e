#pragma once

#include <map>
#include <string>
#include <vector>

#include "datasets/video/survey.h"
#include "platform/core/json.h"

namespace phasor {

struct Division {
  /// By split, in the order of storage and with repeats: numbers among the usable records.
  std::map<std::string, std::vector<int64_t>> records;
  /// By set: its numbers of records that were taken and skipped, and that each split holds.
  Json sources;
};

/// Holds records out, repeats the others by their sets' weights, and shuffles each split. Records
/// that show the same file or the same frames, or without media have the same text, are held out
/// together. The survey's media have been stored.
Division divide_records(const VideoSurvey& survey, double val_fraction, uint64_t seed);

}  // namespace phasor
