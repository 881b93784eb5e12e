#pragma once

#include <fmt/format.h>

#include <array>
#include <bit>
#include <string>
#include <vector>

namespace phasor::test {

inline std::string proto_varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline std::string proto_number(uint64_t field, uint64_t value) {
  return proto_varint(field << 3) + proto_varint(value);
}

inline std::string proto_bytes(uint64_t field, const std::string& bytes) {
  return proto_varint((field << 3) | 2) + proto_varint(bytes.size()) + bytes;
}

/// A tokenizer.model laid out like Llama 2's: <unk>, <s>, </s>, the 256 bytes, then `pieces`, the
/// best first. `trainer` and `normalizer` are fields that override those of the two specs.
struct SamplePieces {
  static constexpr int32_t kFirstByte = 3;
  static constexpr int32_t kFirstPiece = kFirstByte + 256;

  std::vector<std::string> pieces{"▁a", "bc", "ab", "▁▁", "▁ab", "▁", "a", "b", "c", "é"};
  std::string trainer;
  std::string normalizer;

  std::string file() const {
    std::string model;
    const auto add = [&](const std::string& text, float score, int type) {
      const auto bits = std::bit_cast<std::array<char, 4>>(score);
      model += proto_bytes(1, proto_bytes(1, text) + proto_varint((2 << 3) | 5) +
                                  std::string(bits.data(), 4) + proto_number(3, type));
    };
    add("<unk>", 0, 2);
    add("<s>", 0, 3);
    add("</s>", 0, 3);
    for (int byte = 0; byte < 256; ++byte) add(fmt::format("<0x{:02X}>", byte), 0, 6);
    for (size_t i = 0; i < pieces.size(); ++i) add(pieces[i], -static_cast<float>(i), 1);
    return model + proto_bytes(2, proto_number(3, 2) + proto_number(35, 1) + trainer) +
           proto_bytes(3, proto_number(4, 0) + normalizer);
  }
};

}  // namespace phasor::test
