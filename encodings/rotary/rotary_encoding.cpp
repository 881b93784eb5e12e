#include "encodings/rotary/rotary_encoding.h"

#include <ATen/ATen.h>

#include "platform/ops/phases/phases.h"

namespace phasor {

void RotaryOptions::declare(Keys& keys) {
  keys.add("base", base, "RoPE's theta: pair j of n rotates by base^(-j/n) radians per position")
      .known_as({"rope_theta", "theta", "rotary_base"})
      .above(1)
      .shared_by(kRotaryFamily);
  keys.add("fraction", fraction, "Fraction of each head's channels to rotate (partial rotary)")
      .known_as({"partial_rotary_factor", "rotary_percent", "rotary_pct"})
      .above(0)
      .at_most(1)
      .shared_by(kRotaryFamily);
  keys.add("pairing", pairing,
           "Pair j of n is channels (2j, 2j + 1) as in GPT-J, or (j, j + n) as in Llama")
      .one_of({"adjacent", "halves"})
      .shared_by(kRotaryFamily);
}

RotaryEncoding::RotaryEncoding(const RotaryOptions& options, const EncodingSetup& setup)
    : pairs_(rotary_pairs(options.fraction, setup.shape.head_dim)),
      pairing_(options.pairing == "halves" ? ops::Pairing::Halves : ops::Pairing::Adjacent) {
  if (pairs_ == 0) {
    setup.refuse("fraction", fmt::format("leaves no pair to rotate in a head of size {}",
                                         setup.shape.head_dim));
  }
}

at::Tensor RotaryEncoding::frequencies(const Site& site) const {
  const at::Tensor corners = angles(site)[0].flatten(1);
  return ops::wrap_angles((corners.slice(0, 1, 3) - corners[0]).t());
}

at::Tensor RotaryEncoding::angles_outside_class(const Site& site) const {
  const Tokens& tokens = site.pass.tokens;
  at::Tensor radians = angles(site);
  if (tokens.layout().has(TokenKind::Class) && !zeroes_class_angles()) {
    const at::Tensor is_class = tokens.only_new(tokens.is(TokenKind::Class));
    radians = at::where(is_class.unsqueeze(2).unsqueeze(3), 0.0, radians);
  }
  return radians;
}

QueryKey RotaryEncoding::transform(const QueryKey& projected, const Site& site) const {
  return ops::rotate(projected, angles_outside_class(site), pairing_, magnitude());
}

QueryKey RotaryEncoding::transform_tokens(const QueryKey& projected, const TokenChoice& own,
                                          const Site& site) const {
  return ops::rotate(projected, own(angles_outside_class(site)), pairing_, magnitude());
}

std::optional<ops::QueryKeyValue> RotaryEncoding::transform_in_place(
    const ops::Projection& projection, const Site& site) const {
  return ops::rotate_in_place(projection, angles_outside_class(site), pairing_, magnitude());
}

}  // namespace phasor
