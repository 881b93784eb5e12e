#pragma once

#include "encodings/core/registry.h"

namespace phasor {

/// See `Key::shared_by`.
inline constexpr const char* kRotaryFamily = "rotary";

/// The options that every rotary encoding takes.
struct RotaryOptions {
  double base = 10000;
  double fraction = 1;
  std::string pairing = "adjacent";

  void declare(Keys& keys);
};

/// The pairs in that `fraction` of a head.
inline int64_t rotary_pairs(double fraction, int64_t head_dim) {
  return static_cast<int64_t>((fraction * static_cast<double>(head_dim) / 2) + 1e-9);
}

/// An encoding that rotates channel pairs of queries and keys. A subclass only gives the angles.
class RotaryEncoding : public Encoding {
 public:
  QueryKey transform(const QueryKey& projected, const Site& site) const final;
  std::optional<ops::QueryKeyValue> transform_in_place(const ops::Projection& projection,
                                                       const Site& site) const override;
  QueryKey transform_tokens(const QueryKey& projected, const TokenChoice& own,
                            const Site& site) const final;
  at::Tensor frequencies(const Site& site) const override;
  Claims claims() const override { return {.preserves_norms = magnitude() == 1, .relative = true}; }

 protected:
  RotaryEncoding(const RotaryOptions& options, const EncodingSetup& setup);

  /// fp32 [batch or 1, new tokens, key_heads or 1, pairs]. Class tokens are left unrotated whatever
  /// their angles. Pass large angles through `ops::wrap_angles`.
  virtual at::Tensor angles(const Site& site) const = 0;
  /// Multiplies the rotated channels of both queries and keys.
  virtual double magnitude() const { return 1; }
  /// Whether `angles` already gives class tokens 0, which saves masking them in each layer.
  virtual bool zeroes_class_angles() const { return false; }

  int64_t pairs() const { return pairs_; }
  ops::Pairing pairing() const { return pairing_; }

 private:
  at::Tensor angles_outside_class(const Site& site) const;

  int64_t pairs_;
  ops::Pairing pairing_;
};

}  // namespace phasor
