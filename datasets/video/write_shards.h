#pragma once

#include <map>
#include <string>
#include <vector>

#include "datasets/prepare/output_folder.h"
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

/// Reads the annotations again, and writes the splits of records. The text goes through
/// spills, so memory does not grow with it.
void write_record_shards(const VideoScan& scan, const RecordSplits& record_splits,
                         const OutputFolder& out, Manifest& manifest);

/// Decodes the root's `media` into shards on all ranks, and returns a manifest that lists them.
/// Gives each medium its number and hash, or its problem. Collective.
Manifest write_media_shards(std::vector<ScannedMedium>& media, const PrepareVideoOptions& options,
                            const OutputFolder& out, int threads, const Communicator& world);

}  // namespace phasor
