#pragma once

#include "models/video/video_model.h"

namespace phasor {

/// One sequence that is fed to a model piece by piece, with a KV cache. A copy continues
/// independently, and shares the cache's memory until then.
class CachedSequence {
 public:
  explicit CachedSequence(const VideoModel& model) : model_(&model) {}

  /// Takes what `VideoModel::hidden` takes. A sequence that the encoding cannot serve is a
  /// UserError.
  void add(std::span<const Segment> segments, const std::vector<int64_t>& ids,
           const at::Tensor& seen = {}, const AttentionWatcher& watcher = {});
  void add(int64_t id) { add(std::array{Segment::text(1)}, {id}); }

  /// The logits of the next token, fp32 [vocabulary].
  at::Tensor logits() const;
  /// The logits that predict each of `ids` with teacher forcing, fp32 [ids, vocabulary].
  at::Tensor logits_along(std::vector<int64_t> ids) const;

 private:
  at::Tensor advance(std::span<const Segment> segments, const std::vector<int64_t>& ids,
                     const at::Tensor& seen, const AttentionWatcher& watcher);

  const VideoModel* model_;
  DecodeState state_;
  std::vector<Segment> segments_;
  at::Tensor last_;  // [1, width]
};

}  // namespace phasor
