#pragma once

#include "encodings/core/choice.h"

namespace phasor::test {

/// A base for test encodings that have no options and no use for their setup.
struct Bare : Encoding {
  using Options = NoOptions;
  Bare(const Options& /*options*/, const EncodingSetup& /*setup*/) {}
};

/// Registers `E` as a plug-in does, but keeps it from the other tests.
template <class E>
EncodingChoice unlisted() {
  const auto kinds = catch_registrations([] { const EncodingRegistration<E> own("own", ""); });
  EncodingChoice choice;
  choice.parts.push_back({.name = "own",
                          .layers_key = "encoding.layers",
                          .build = kinds.at(0).second.read([](const Keys&) {}, "encoding.")});
  return choice;
}

}  // namespace phasor::test
