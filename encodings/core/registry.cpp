#include "encodings/core/registry.h"

namespace phasor {
namespace {

EncodingKinds& kinds() {
  static EncodingKinds all;
  return all;
}

std::optional<std::vector<std::pair<std::string, EncodingKind>>> caught;

}  // namespace

const EncodingKinds& encoding_kinds() { return kinds(); }

void register_encoding(const std::string& name, EncodingKind kind) {
  if (caught) {
    caught->emplace_back(name, std::move(kind));
    return;
  }
  TORCH_CHECK(kinds().emplace(name, std::move(kind)).second, "two encodings are named ", name);
}

std::vector<std::pair<std::string, EncodingKind>> catch_registrations(
    const std::function<void()>& load) {
  caught.emplace();
  load();
  return *std::exchange(caught, std::nullopt);
}

}  // namespace phasor
