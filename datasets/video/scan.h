#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datasets/video/mixture.h"

namespace phasor {

/// An image, or a video or a part of one, however many records show it.
struct MediumSource {
  std::string path;
  bool is_video = false;
  std::optional<double> start;
  std::optional<double> end;
  double folder_fps = 0;

  auto operator<=>(const MediumSource&) const = default;
};

struct ScannedMedium {
  MediumSource source;
  /// Changes with its source, and with the size or time of its file or frames.
  uint64_t stamp = 0;
  /// Why it cannot be opened, and later why it cannot be decoded.
  std::string problem;
  /// Once it is stored: its number there, and the hash of its frames.
  int64_t number = -1;
  uint64_t hash = 0;
};

/// All but the text of a record.
struct ScannedRecord {
  uint32_t set = 0;
  uint32_t file = 0;
  int64_t line = 0;
  int64_t number = 0;
  std::string id;
  /// Of the JSON as the file has it, and of the turns of a record without media.
  uint64_t json_hash = 0;
  uint64_t turns_hash = 0;
  std::vector<int64_t> media;
  std::string problem;
  bool has_extended_keys = false;
};

/// The records and media that the annotations name, in their order.
struct VideoScan {
  std::vector<MixtureSet> sets;
  std::vector<ScannedRecord> records;
  std::vector<ScannedMedium> media;

  /// Changes with anything that the sources hold.
  std::string stamp() const;
  bool is_usable(const ScannedRecord& record) const;
  /// A line for each of the others, with its place and the reason.
  std::vector<std::string> skipped() const;
};

/// Checks every record that the sources give, and looks for its files. It decodes nothing.
VideoScan scan_videos(const PrepareVideoOptions& options, int threads);

}  // namespace phasor
