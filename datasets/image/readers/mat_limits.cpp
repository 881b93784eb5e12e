#include <matio.h>

#include <algorithm>

#include "datasets/image/readers/mat_file.h"
#include "datasets/io/byte_stream.h"
#include "datasets/io/bytes.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr size_t kMatHeaderBytes = 128;
constexpr int64_t kMaxMatBytes = int64_t{64} << 20;
constexpr int64_t kMaxMatArrays = int64_t{1} << 20;
constexpr int kMaxMatDepth = 16;
/// One int32, which lies within the tag.
constexpr std::string_view kFieldLengthTag("\5\0\4\0", 4);

struct MatElement {
  uint32_t type;
  std::string_view data;
};

struct MatLimits {
  const fs::path* origin;
  int64_t bytes = 0;
  int64_t arrays = 0;

  /// An element is a tag of type and size, and then its data.
  MatElement take(std::string_view& rest) const {
    if (rest.size() < 8) fail("{}: truncated: expected another element, found the end", *origin);
    const auto first = number_at<uint32_t>(rest, 0);
    const size_t start = (first >> 16) != 0 ? 4 : 8;  // Small data lies within the tag.
    const size_t size = start == 4 ? first >> 16 : number_at<uint32_t>(rest, 1);
    if (size > (start == 4 ? 4 : rest.size() - start))
      fail("{}: truncated or damaged: an element claims {} bytes, which it lacks", *origin, size);
    const MatElement element{first & 0xFFFF, rest.substr(start, size)};
    const size_t end = element.type == MAT_T_COMPRESSED ? start + size : (start + size + 7) / 8 * 8;
    rest.remove_prefix(std::min(end, rest.size()));
    return element;
  }

  std::string_view take_typed(std::string_view& rest, uint32_t type) const {
    const MatElement element = take(rest);
    require(element.type == type);
    return element.data;
  }

  void check_variable(const MatElement& element) {
    if (element.type != MAT_T_COMPRESSED) {
      check_array(element, 0);
      return;
    }
    const std::string unpacked = inflate_up_to(element.data, kMaxMatBytes - bytes + 1, *origin);
    bytes += std::ssize(unpacked);
    if (bytes > kMaxMatBytes)
      fail("{}: expected at most {} bytes unpacked, found more", *origin, kMaxMatBytes);
    std::string_view rest = unpacked;
    check_array(take(rest), 0);
  }

  /// Flags, dimensions and a name come first. A struct goes on with the names of its fields.
  /// In any form but MATLAB's own, libmatio would look for the next element in another place.
  void check_array(const MatElement& array, int depth) {
    if (++arrays > kMaxMatArrays || depth > kMaxMatDepth) {
      fail("{}: expected at most {} arrays, nested {} deep, found more", *origin, kMaxMatArrays,
           kMaxMatDepth);
    }
    std::string_view rest = array.data;
    require(array.type == MAT_T_MATRIX);
    if (rest.empty()) return;
    const std::string_view flags = take_typed(rest, MAT_T_UINT32);
    const std::string_view sides = take_typed(rest, MAT_T_INT32);
    const std::string_view name = take_typed(rest, MAT_T_INT8);
    require(flags.size() == 8 && sides.size() >= 8 && sides.size() % 4 == 0);
    require(depth == 0 || name.empty());
    double values = 1;
    for (size_t i = 0; i < sides.size() / 4; ++i) values *= number_at<uint32_t>(sides, i);
    const bool is_struct = flags[0] == MAT_C_STRUCT;
    if (is_struct) {
      require(rest.starts_with(kFieldLengthTag));
      const auto length = number_at<uint32_t>(take(rest).data, 0);
      const size_t names = take_typed(rest, MAT_T_INT8).size();
      require(length > 0 && names % length == 0);
      values *= static_cast<double>(std::max<size_t>(names / length, 1));
    }
    require(values <= static_cast<double>(rest.size()));
    if (!is_struct && flags[0] != MAT_C_CELL) {
      require(flags[0] == MAT_C_CHAR || (flags[0] >= MAT_C_DOUBLE && flags[0] <= MAT_C_UINT64));
      while (!rest.empty()) take(rest);
      return;
    }
    for (auto left = static_cast<int64_t>(values); left > 0; --left)
      check_array(take(rest), depth + 1);
  }

  void require(bool is_sound) const {
    if (is_sound) return;
    fail(
        "{}: damaged: expected array {} to hold the numbers, text, cells or structs that it claims",
        *origin, arrays);
  }
};

}  // namespace

void check_mat_limits(std::string_view bytes, const fs::path& origin) {
  if (bytes.size() < kMatHeaderBytes ||
      bytes.substr(kMatHeaderBytes - 4, 4) != std::string_view("\0\1IM", 4)) {
    fail("{}: expected a little-endian MAT-file of level 5, found another header", origin);
  }
  MatLimits limits{&origin};
  for (bytes.remove_prefix(kMatHeaderBytes); !bytes.empty();)
    limits.check_variable(limits.take(bytes));
}

}  // namespace phasor
