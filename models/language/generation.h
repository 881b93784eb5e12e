#pragma once

#include <functional>
#include <vector>

#include "models/language/language_model.h"

namespace phasor {

struct Sampling {
  int64_t tokens = 64;
  double temperature = 1;  ///< 0 takes the likeliest token.
  int64_t top_k = 50;      ///< 0 considers every token.
  int64_t seed = 0;
};

/// Draws token number `index` of a text from fp32 `logits` [vocabulary].
int32_t sample_token(const at::Tensor& logits, const Sampling& sampling, int64_t index);

/// Samples tokens one by one, and hands each to any `emit`, until there are enough or one `ends`
/// the text.
std::vector<int32_t> draw_tokens(
    const std::function<at::Tensor(const std::vector<int32_t>&)>& logits_after,
    const std::function<bool(int32_t)>& ends, const Sampling& sampling,
    const std::function<void(int32_t)>& emit);

/// The same after `prompt`, with a KV cache.
void generate_text(const LanguageModel& model, const std::vector<int32_t>& prompt,
                   const std::function<bool(int32_t)>& ends, const Sampling& sampling,
                   const std::function<void(int32_t)>& emit);

/// Token ids as int64 [1, tokens] on the model's device.
at::Tensor as_input(const LanguageModel& model, const std::vector<int32_t>& ids);

}  // namespace phasor
