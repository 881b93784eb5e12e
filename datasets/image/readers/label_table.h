#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "platform/core/files.h"

namespace phasor {

inline constexpr int64_t kMaxLabelTableBytes = int64_t{256} << 20;

/// The classes of images, by their names.
struct LabelTable {
  struct Row {
    std::string name_of_class;
    int64_t line = 0;
    bool used = false;
  };

  fs::path origin;
  /// By the image's name in lower case.
  std::unordered_map<std::string, Row> rows;

  /// Refuses a second class for one name.
  void add(std::string_view image, std::string name_of_class, int64_t line);
  /// The row that gives the longest end of the image's path, with or without its extension.
  Row* find(const fs::path& image);
};

/// Reads rows of a name and a class, divided by commas, semicolons or tabs. A header may name the
/// two columns, and there may then be others. `text` is what `decode_text` gives.
LabelTable parse_label_table(std::string_view text, const fs::path& origin);

}  // namespace phasor
