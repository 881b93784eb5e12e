// RollPE (van de Geijn, Paliwal, Lüddecke and Ecker 2025, arXiv 2511.11668): at position p, channel
// i of n takes the value of channel (i - p) mod n.
#include "encodings/core/registry.h"
#include "encodings/roll/roll_encoding.h"
#include "platform/ops/roll/roll.h"

namespace phasor {
namespace {

class Rollpe final : public RollEncoding {
 public:
  using Options = RollOptions;

  Rollpe(const Options& options, const EncodingSetup& setup) : RollEncoding(options, setup) {}

  bool reads_input() const override { return false; }

 private:
  QueryKey encode(const QueryKey& projected, const Site& site) const override {
    return ops::roll(projected, places(site.pass.tokens));
  }

  std::optional<ops::QueryKeyValue> encode_in_place(const ops::Projection& projection,
                                                    const Tokens& tokens) const override {
    return ops::roll_in_place(projection, places(tokens));
  }
};

const EncodingRegistration<Rollpe> registration(
    "rollpe", "Rolls the channels of queries and keys by their position");

}  // namespace
}  // namespace phasor
