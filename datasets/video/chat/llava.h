#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/video/chat/conversation.h"

namespace phasor {

struct NamedMedium {
  std::string name;  ///< As the record gives it.
  bool is_video = false;
  /// In seconds.
  std::optional<double> start;
  std::optional<double> end;
};

struct LlavaRecord {
  std::string id;  ///< May be empty.
  std::string kind;
  Conversation turns;
  /// In the order of their placeholders.
  std::vector<NamedMedium> media;
  /// Why it cannot be trained on. Only `id` is then of use.
  std::string problem;
  /// Whether it has keys that change a conversation of LLaVA's form. They count in the stamp of the
  /// sources, so that data which was prepared without regard to them is not taken as up to date.
  bool has_extended_keys = false;
};

/// Reads one record of instruction data, LLaVA's or another trainer's. docs/video.md has the keys.
LlavaRecord parse_llava_record(std::string_view json);

}  // namespace phasor
