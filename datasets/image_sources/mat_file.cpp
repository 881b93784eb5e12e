#include "datasets/image_sources/mat_file.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "datasets/io/bytes.h"
#include "datasets/io/inflate.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr size_t kMatHeaderBytes = 128;
constexpr int64_t kMaxMatBytes = int64_t{64} << 20;
constexpr int64_t kMaxMatValues = int64_t{1} << 20;

enum class MatType : uint32_t {
  Int8 = 1,
  UInt8 = 2,
  Int16 = 3,
  UInt16 = 4,
  Int32 = 5,
  UInt32 = 6,
  Single = 7,
  Double = 9,
  Int64 = 12,
  UInt64 = 13,
  Matrix = 14,
  Compressed = 15,
  Utf16 = 17,
};

// The classes of arrays. Those from the first numeric one on hold numbers.
constexpr int kMatStruct = 2;
constexpr int kMatChar = 4;
constexpr int kMatFirstNumeric = 6;

struct MatElement {
  MatType type;
  std::string_view data;
};

/// A run of elements, each a tag of type and size and then its data.
struct MatElements {
  std::string_view rest;
  const fs::path* origin;

  MatElement next() {
    if (rest.size() < 8) fail("{}: truncated: expected another element, found the end", *origin);
    const auto first = number_at<uint32_t>(rest, 0);
    const bool small = (first >> 16) != 0;  // Then the data lies within the tag.
    const size_t start = small ? 4 : 8;
    const size_t size = small ? first >> 16 : number_at<uint32_t>(rest, 1);
    if (size > rest.size() - start) {
      fail("{}: truncated or damaged: an element claims {} bytes, but {} are left", *origin, size,
           rest.size() - start);
    }
    const MatElement element{static_cast<MatType>(first & 0xFFFF), rest.substr(start, size)};
    const size_t end =
        element.type == MatType::Compressed ? start + size : (start + size + 7) / 8 * 8;
    rest.remove_prefix(std::min(end, rest.size()));
    return element;
  }
};

struct MatArray {
  int kind;
  std::string_view name;
  MatElements content;
};

MatArray open_mat_array(std::string_view data, const fs::path& origin) {
  MatElements parts{data, &origin};
  const std::string_view flags = parts.next().data;
  parts.next();  // The dimensions. The content says how much there really is.
  const std::string_view name = parts.next().data;
  return {flags.empty() ? 0 : static_cast<uint8_t>(flags[0]), name, parts};
}

template <class T>
std::optional<double> first_as(std::string_view data) {
  if (data.size() < sizeof(T)) return std::nullopt;
  return static_cast<double>(number_at<T>(data, 0));
}

/// MATLAB stores numbers in the smallest type that holds them, whatever their class.
std::optional<double> mat_number(const MatElement& element) {
  switch (element.type) {
    case MatType::Int8:
      return first_as<int8_t>(element.data);
    case MatType::UInt8:
      return first_as<uint8_t>(element.data);
    case MatType::Int16:
      return first_as<int16_t>(element.data);
    case MatType::UInt16:
      return first_as<uint16_t>(element.data);
    case MatType::Int32:
      return first_as<int32_t>(element.data);
    case MatType::UInt32:
      return first_as<uint32_t>(element.data);
    case MatType::Int64:
      return first_as<int64_t>(element.data);
    case MatType::UInt64:
      return first_as<uint64_t>(element.data);
    case MatType::Single:
      return first_as<float>(element.data);
    case MatType::Double:
      return first_as<double>(element.data);
    default:
      return std::nullopt;
  }
}

std::string mat_text(const MatElement& element) {
  if (element.type != MatType::UInt16 && element.type != MatType::Utf16) {
    return std::string(element.data);
  }
  std::string text;
  for (size_t i = 0; i < element.data.size() / 2; ++i) {
    std::array<uint8_t, 4> encoded{};
    const auto size = utf8proc_encode_char(number_at<uint16_t>(element.data, i), encoded.data());
    text.append(encoded.begin(), encoded.begin() + size);
  }
  return text;
}

MatValue mat_value(std::string_view data, const fs::path& origin) {
  if (data.empty()) return {};
  MatArray array = open_mat_array(data, origin);
  if (array.content.rest.empty()) return {};
  if (array.kind == kMatChar) return {.text = mat_text(array.content.next())};
  if (array.kind >= kMatFirstNumeric) return {.number = mat_number(array.content.next())};
  return {};
}

std::vector<std::vector<MatValue>> mat_structs(MatElements content, const fs::path& origin) {
  const MatElement name_length = content.next();
  const size_t names = content.next().data.size();
  const size_t length = name_length.data.size() == 4 ? number_at<uint32_t>(name_length.data, 0) : 0;
  if (length == 0 || names < length)
    fail("{}: damaged: expected a struct's fields, found none", origin);
  const size_t fields = names / length;
  std::vector<std::vector<MatValue>> rows;
  for (int64_t i = 0; !content.rest.empty() || i % fields != 0; ++i) {
    if (i == kMaxMatValues) fail("{}: expected at most {} values, found more", origin, i);
    if (i % fields == 0) rows.emplace_back();
    rows.back().push_back(mat_value(content.next().data, origin));
  }
  return rows;
}

}  // namespace

std::vector<std::vector<MatValue>> read_mat_structs(std::string_view bytes, std::string_view name,
                                                    const fs::path& origin) {
  if (bytes.size() < kMatHeaderBytes ||
      bytes.substr(kMatHeaderBytes - 4, 4) != std::string_view("\0\1IM", 4)) {
    fail("{}: expected a little-endian MAT-file of level 5, found another header", origin);
  }
  MatElements variables{bytes.substr(kMatHeaderBytes), &origin};
  int64_t allowance = kMaxMatBytes;
  while (!variables.rest.empty()) {
    MatElement variable = variables.next();
    std::string unpacked;
    if (variable.type == MatType::Compressed) {
      unpacked = inflate_up_to(variable.data, allowance + 1, origin);
      allowance -= std::ssize(unpacked);
      if (allowance < 0)
        fail("{}: expected at most {} bytes unpacked, found more", origin, kMaxMatBytes);
      variable = MatElements{unpacked, &origin}.next();
    }
    if (variable.type != MatType::Matrix) continue;
    const MatArray array = open_mat_array(variable.data, origin);
    if (array.name == name && array.kind == kMatStruct) return mat_structs(array.content, origin);
  }
  fail("{}: expected a struct array called {}, found none", origin, name);
}

}  // namespace phasor
