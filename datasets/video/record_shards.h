#pragma once

#include "datasets/prepare/output_folder.h"
#include "datasets/video/record_splits.h"

namespace phasor {

/// Reads the annotations again, and writes the splits of records. The text goes through
/// spills, so memory does not grow with it.
void write_record_shards(const VideoScan& scan, const RecordSplits& record_splits,
                         const OutputFolder& out, Manifest& manifest);

}  // namespace phasor
