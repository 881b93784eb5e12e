#include "models/language/generation.h"

#include <ATen/ATen.h>

namespace phasor {

int32_t sample_token(const at::Tensor& logits, const Sampling& sampling, int64_t index) {
  if (sampling.temperature == 0) return logits.argmax().item<int32_t>();
  const int64_t all = logits.numel();
  const int64_t kept = sampling.top_k == 0 ? all : std::min(sampling.top_k, all);
  const auto [best, ids] = logits.cpu().to(at::kDouble).topk(kept);
  const at::Tensor running = ((best - best[0]) / sampling.temperature).softmax(0).cumsum(0);
  const double draw = RandomKey(sampling.seed).with("sampling").uniform(index);
  return ids[std::min(running.le(draw).sum().item<int64_t>(), kept - 1)].item<int32_t>();
}

at::Tensor as_input(const LanguageModel& model, const std::vector<int32_t>& ids) {
  return at::tensor(ids).unsqueeze(0).to(model.parameters().device(), at::kLong);
}

std::vector<int32_t> draw_tokens(
    const std::function<at::Tensor(const std::vector<int32_t>&)>& logits_after,
    const std::function<bool(int32_t)>& ends, const Sampling& sampling,
    const std::function<void(int32_t)>& emit) {
  const at::NoGradGuard no_grad;
  std::vector<int32_t> drawn;
  while (std::ssize(drawn) < sampling.tokens) {
    const int32_t token = sample_token(logits_after(drawn), sampling, std::ssize(drawn));
    if (ends(token)) break;
    drawn.push_back(token);
    if (emit) emit(token);
  }
  return drawn;
}

void generate_text(const LanguageModel& model, const std::vector<int32_t>& prompt,
                   const std::function<bool(int32_t)>& ends, const Sampling& sampling,
                   const std::function<void(int32_t)>& emit) {
  DecodeState state;
  const auto logits_after = [&](const std::vector<int32_t>& drawn) {
    const at::Tensor fresh = as_input(model, drawn.empty() ? prompt : std::vector{drawn.back()});
    return model.logits(model.decode(fresh, state).select(1, -1))[0];
  };
  draw_tokens(logits_after, ends, sampling, emit);
}

}  // namespace phasor
