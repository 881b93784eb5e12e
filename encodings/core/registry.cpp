#include "encodings/core/registry.h"

namespace phasor {
namespace {

std::map<std::string, EncodingKind>& kinds() {
  static std::map<std::string, EncodingKind> all;
  return all;
}

}  // namespace

const std::map<std::string, EncodingKind>& encoding_kinds() { return kinds(); }

void register_encoding(const std::string& name, EncodingKind kind) {
  TORCH_CHECK(kinds().emplace(name, std::move(kind)).second, "two encodings are named ", name);
}

}  // namespace phasor
