#include "platform/core/checksum.h"

#include <xxhash.h>

#include "platform/core/input_file.h"

namespace phasor {

Checksum::Checksum()
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  XXH3_64bits_reset(state_.get());
}

void Checksum::add(const void* data, size_t bytes) {
  XXH3_64bits_update(state_.get(), data, bytes);
}

std::string Checksum::hex() const {
  return fmt::format("{:016x}", XXH3_64bits_digest(state_.get()));
}

uint64_t checksum_bits(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:016x}", checksum_bits(bytes));
}

std::string checksum_of_file(const fs::path& path) {
  Checksum sum;
  InputFile(path).for_each_block([&](std::string_view block) { sum.add(block); });
  return sum.hex();
}

}  // namespace phasor
