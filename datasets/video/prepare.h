#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct PrepareVideoOptions {
  /// Annotation files and folders of them, or one mixture in TOML.
  std::vector<fs::path> sources;
  fs::path out;
  /// What the records' paths start from. Empty for the folder of their annotation file.
  fs::path image_root;
  fs::path video_root;
  /// Of each video.
  int64_t frames = 16;
  /// A frame or image whose shorter side is longer is shrunk to this.
  int64_t side = 384;
  int64_t quality = 90;
  /// Frames a second, of a folder of frames.
  double folder_fps = 2;
  /// The fraction of records that goes to validation when the sources have no validation split. 1
  /// takes all.
  double val_fraction = 0.01;
  /// Takes this many of the training records.
  std::optional<int64_t> subset;
  /// Chooses subsets, repeats, the validation records and the stored order.
  int64_t seed = 0;
  /// How many unusable records may be left out.
  int64_t max_skipped = 0;
  /// 0 chooses by the number of frames.
  int64_t shard_frames = 0;
  /// Per rank; 0 takes the cores that this process may run on.
  int64_t threads = 0;
};

/// Writes a data set for `ConversationDataset`, or continues one that was interrupted. The files do
/// not depend on ranks, threads or interruptions. Collective.
void prepare_video(const PrepareVideoOptions& options, const Communicator& world = {});

}  // namespace phasor
