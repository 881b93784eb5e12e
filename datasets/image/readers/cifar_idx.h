#pragma once

#include <string>
#include <vector>

#include "datasets/image/readers/inventory.h"
#include "platform/core/extent.h"

/// CIFAR's binary files and IDX files, which hold bare pixels.
namespace phasor {

/// Such a file is read whole. The limit holds before and after unpacking.
inline constexpr int64_t kMaxPixelFileBytes = int64_t{2} << 30;
/// Enough of an IDX file to hold its header, even if compressed.
inline constexpr int64_t kIdxHeadBytes = int64_t{128} << 10;

struct IdxShape {
  int64_t images = 0;
  Extent size;
};

/// From the first bytes of a file, plain or gzip. Sizes beyond the limits are refused.
IdxShape idx_shape(std::string_view head, const fs::path& origin);

class PixelFile {
 public:
  /// Refuses a file of the wrong size.
  PixelFile(UnitKind kind, std::string bytes, fs::path origin);

  int64_t images() const { return shape_.images; }
  /// As PGM or PPM.
  std::string image(int64_t index) const;
  /// CIFAR-100's are the fine ones.
  std::vector<int32_t> cifar_labels() const;

 private:
  int64_t label_bytes() const { return kind_ == UnitKind::Cifar100 ? 2 : 1; }
  std::string_view cifar_record(int64_t index) const;

  UnitKind kind_;
  std::string bytes_;
  fs::path origin_;
  IdxShape shape_;
};

/// Gives IDX images their labels and CIFAR's classes their names, from the side files. Of a plain
/// and a compressed copy of an IDX file, one stays.
void join_pixel_files(Inventory& inventory);

}  // namespace phasor
