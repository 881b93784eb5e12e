#include <algorithm>
#include <cmath>
#include <optional>

#include "datasets/image/codecs/orientation.h"
#include "datasets/image/geometry.h"
#include "datasets/image/readers/file_kinds.h"
#include "datasets/video/decode/sources.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// The name in lower case, with each number's length in front of its digits.
std::string natural_key(std::string_view name) {
  std::string key;
  while (!name.empty()) {
    std::string_view number = name.substr(0, name.find_first_not_of("0123456789"));
    if (number.empty()) {
      key += name.front();
      name.remove_prefix(1);
      continue;
    }
    name.remove_prefix(number.size());
    number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
    key += fmt::format("{:03}{}", number.size(), number);
  }
  return to_lower(key);
}

class ImageTimeline : public Timeline {
 public:
  /// Without a rate, the one file is a still.
  ImageTimeline(std::vector<fs::path> files, std::optional<double> rate)
      : files_(std::move(files)), rate_(rate.value_or(1)), is_still_(!rate) {}

  double begin() const override { return 0; }
  double end() const override { return static_cast<double>(files_.size()) / rate_; }
  bool is_still() const override { return is_still_; }

  double advance_to(double seconds) override {
    const auto last = static_cast<double>(files_.size() - 1);
    const double number = std::min(std::floor((seconds * rate_) + 1e-6), last);
    if (!image_ || number != number_) image_ = decoded(files_[static_cast<size_t>(number)]);
    number_ = number;
    return number / rate_;
  }

  Extent size() const override { return image_->size(); }

  Image render(Extent size) override {
    return size == image_->size() ? image_->copy() : resize(*image_, size, Filter::Bicubic);
  }

 private:
  Image decoded(const fs::path& file) const {
    try {
      return decode_upright(read_image_file(file));
    } catch (const UserError& error) {
      if (is_still_) throw;
      fail("its frame {}: {}", file.filename(), error.what());
    }
  }

  std::vector<fs::path> files_;
  double rate_;
  bool is_still_;
  double number_ = 0;
  std::optional<Image> image_;
};

}  // namespace

std::vector<fs::path> list_frames(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("cannot list this folder: {}", error.message());
  std::vector<std::pair<std::string, std::string>> names;
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    // A broken link stays in the list, so that it is reported and leaves no silent gap.
    const bool is_file = entry.is_regular_file(error) || !entry.exists(error);
    if (is_file && kind_of_file(name) == FileKind::Image) {
      names.emplace_back(natural_key(name), name);
    }
  }
  std::ranges::sort(names);
  std::vector<fs::path> files;
  files.reserve(names.size());
  for (const auto& [key, name] : names) files.push_back(folder / name);
  return files;
}

std::string read_image_file(const fs::path& path) {
  std::error_code error;
  const uint64_t bytes = fs::file_size(path, error);
  if (error) fail("expected an image file: {}", error.message());
  if (bytes > kMaxImageBytes) {
    fail("expected an image of at most {}, found {}", format_bytes(kMaxImageBytes),
         format_bytes(bytes));
  }
  return read_file(path, kMaxImageBytes);
}

std::unique_ptr<Timeline> open_frame_folder(const fs::path& folder, double rate) {
  if (!std::isfinite(rate) || rate <= 0) {
    fail("expected more than 0 frames a second for a folder, found {}", rate);
  }
  std::vector<fs::path> files = list_frames(folder);
  if (files.empty()) fail("expected a folder of frames, found no image in it");
  return std::make_unique<ImageTimeline>(std::move(files), rate);
}

std::unique_ptr<Timeline> open_still(const fs::path& path) {
  return std::make_unique<ImageTimeline>(std::vector{path}, std::nullopt);
}

}  // namespace phasor
