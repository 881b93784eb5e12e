#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "platform/core/files.h"

struct XXH3_state_s;

namespace phasor {

/// XXH3, 64 bits, as the 16 hex digits that `xxhsum -H3` prints.
class Checksum {
 public:
  Checksum();
  void add(const void* data, size_t bytes);
  void add(std::string_view text) { add(text.data(), text.size()); }
  std::string hex() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

/// The same checksum as a number.
uint64_t checksum_bits(std::string_view bytes);
std::string checksum_of(std::string_view bytes);
std::string checksum_of_file(const fs::path& path);

}  // namespace phasor
