#include "models/video/cached_sequence.h"

#include <ATen/ATen.h>

#include "platform/core/error.h"
#include "platform/parameters/backward.h"

namespace phasor {

at::Tensor CachedSequence::advance(std::span<const Segment> segments,
                                   const std::vector<int64_t>& ids, const at::Tensor& seen,
                                   const AttentionWatcher& watcher) {
  const at::NoGradGuard no_grad;
  for (const Segment& segment : segments) {
    if (segment.kind == TokenKind::Text && !segments_.empty() &&
        segments_.back().kind == TokenKind::Text) {
      segments_.back().columns += segment.columns;
    } else {
      segments_.push_back(segment);
    }
  }
  const Layout layout{{segments_}};
  if (const auto reason = model_->encoding().refuses(layout))
    fail("{} tokens: {}", layout.tokens(), *reason);
  const at::Device device = model_->parameters().device();
  const Tokens tokens(layout, device, std::exchange(state_.tokens_seen, layout.tokens()));
  Pass pass{.tokens = tokens, .state = &state_, .watcher = watcher};
  return model_->hidden(segments, at::tensor(ids).to(device), seen, pass);
}

void CachedSequence::add(std::span<const Segment> segments, const std::vector<int64_t>& ids,
                         const at::Tensor& seen, const AttentionWatcher& watcher) {
  if (!segments.empty()) last_ = advance(segments, ids, seen, watcher).slice(0, -1).clone();
}

at::Tensor CachedSequence::logits() const {
  const at::NoGradGuard no_grad;
  return model_->language().logits(last_)[0];
}

at::Tensor CachedSequence::logits_along(std::vector<int64_t> ids) const {
  const at::NoGradGuard no_grad;
  TensorList hidden{last_};
  ids.pop_back();
  if (!ids.empty())
    hidden.push_back(
        CachedSequence(*this).advance(std::array{Segment::text(std::ssize(ids))}, ids, {}, {}));
  return model_->language().logits(at::cat(hidden));
}

}  // namespace phasor
