#pragma once

#include <functional>
#include <map>
#include <memory>

#include "encodings/core/encoding.h"
#include "encodings/core/setup.h"

namespace phasor {

using EncodingBuilder = std::function<std::unique_ptr<Encoding>(const EncodingSetup&)>;

struct EncodingKind {
  std::string summary;
  std::function<std::vector<Key>(const std::string& prefix)> keys;
  /// Reads the options under `prefix`, and returns what builds the encoding with them.
  std::function<EncodingBuilder(Config&, const std::string& prefix)> read;
};

/// By name.
const std::map<std::string, EncodingKind>& encoding_kinds();

void register_encoding(const std::string& name, EncodingKind kind);

struct NoOptions {
  void declare(Keys& /*keys*/) {}
};

/// Makes an encoding known under a name. `E` has a struct `Options` (see `Keys`) and a constructor
/// from `(const Options&, const EncodingSetup&)`.
template <class E>
struct EncodingRegistration {
  EncodingRegistration(const char* name, const char* summary) noexcept {
    using Options = E::Options;
    const auto read = [](Config& config, const std::string& prefix) -> EncodingBuilder {
      return [options = config.read<Options>(prefix)](const EncodingSetup& setup) {
        return std::make_unique<E>(options, setup);
      };
    };
    register_encoding(name, {summary, keys_of<Options>, read});
  }
};

}  // namespace phasor
