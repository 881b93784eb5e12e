#include "launch/tools/convert/source.h"

#include <algorithm>

#include "checkpoints/formats/pretrained_weights.h"
#include "platform/core/error.h"
#include "platform/core/hub.h"

namespace phasor {

std::optional<fs::path> source_file(const std::string& source, const std::string& name) {
  if (is_hub_name(source)) return optional_hub_file(source, name);
  std::error_code unreadable;
  fs::path folder = source;
  if (!fs::is_directory(folder, unreadable)) {
    if (std::ranges::count(kPretrainedWeightFiles, folder.filename().string()) == 0)
      return std::nullopt;
    folder = folder.parent_path();
  }
  return fs::exists(folder / name, unreadable) ? std::optional(folder / name) : std::nullopt;
}

fs::path fetch_weights(const std::string& source) {
  if (is_hub_name(source))
    return hub_folder(source,
                      pretrained_weight_files(hub_folder_with_any(source, kPretrainedWeightFiles)));
  std::error_code unreadable;
  if (!fs::exists(source, unreadable))
    fail("{}: no such file or folder; expected one of those, or hf:OWNER/NAME", source);
  return source;
}

}  // namespace phasor
