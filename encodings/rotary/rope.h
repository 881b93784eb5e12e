#pragma once

#include "encodings/rotary/rotary_encoding.h"
#include "encodings/rotary/spectrum.h"

namespace phasor {

/// RoPE, and the base of the encodings that go on from its queries and keys.
class Rope : public RotaryEncoding {
 public:
  using Options = RopeOptions;

  Rope(const Options& options, const EncodingSetup& setup);

  bool reads_input() const override { return false; }

 protected:
  /// The angles of so many `steps` [rows, new tokens], at the frequencies of the new tokens.
  at::Tensor angles_of(const at::Tensor& steps, const Tokens& tokens) const;

 private:
  at::Tensor angles(const Site& site) const final;
  double magnitude() const final { return spectrum_.magnitude(); }

  double base_;
  Spectrum spectrum_;
};

}  // namespace phasor
