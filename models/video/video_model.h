#pragma once

#include <span>

#include "models/language/language_model.h"
#include "models/video/options.h"
#include "models/vision/vit.h"
#include "platform/ops/patches/patches.h"

namespace phasor {

inline constexpr std::string_view kTowerPrefix = "tower.";

/// What a sample holds, on average.
struct SampleSize {
  double tokens = 1;
  double targets = 1;
  double frames = 0;
  bool has_features = false;  ///< In place of pixels, so that the tower does not run.
};

/// The frames of a row's images and videos, at any stage on their way to the language model.
struct Media {
  enum class Form : uint8_t { Pixels, Features, Tokens };
  Form form = Form::Tokens;
  /// As `see` or `connect` take them, or give them. Undefined if there are none.
  at::Tensor values;
};

/// A language model that reads images and videos, as in LLaVA (Liu et al. 2023): a tower's patches
/// are pooled, and a connector turns them into tokens. The language model's parameters have the
/// names that they have alone; the others start with `tower.` and `connector.`.
class VideoModel final : public Model {
 public:
  /// Training samples have at most `length` tokens, and videos of `frames`.
  VideoModel(const VideoOptions& options, const ops::PixelStatistics& statistics,
             int64_t vocabulary, int64_t frames, int64_t length, const EncodingChoice& encoding,
             const Config& config);

  using Model::encoding;
  using Model::shape;
  const EncodingStack& encoding(int64_t /*layer*/) const override { return language_->encoding(); }
  const ModelShape& shape(int64_t /*layer*/) const override { return language_->shape(); }
  void set_context(std::shared_ptr<ContextGroup> group) override {
    language_->set_context(group);
    Model::set_context(std::move(group));
  }
  const LanguageModel& language() const { return *language_; }
  /// The patches of a frame, and its tokens.
  Extent patches() const { return tower_->grid(); }
  Extent cells() const { return patches().in_tiles({pooling_, pooling_}); }
  /// How many of the language model's tokens have as many activations as the tower keeps of a
  /// frame, going by layers * width. 0 for a frozen tower. Exact runs depend on this number.
  int64_t frame_overhead() const { return frame_overhead_; }

  /// uint8 [frames, height, width, 3] to their tokens, fp32 [frames * cells, width].
  at::Tensor see(const at::Tensor& pixels, bool activation_checkpointing = false) const;
  /// The two halves of `see`: the tower's pooled features without a gradient, [frames * cells,
  /// tower's width] in the run's precision, and the connector.
  at::Tensor frozen_features(const at::Tensor& pixels) const;
  at::Tensor connect(const at::Tensor& features) const;
  /// Whichever of those turns `media` into tokens.
  at::Tensor tokens_of(const Media& media, bool activation_checkpointing = false) const;

  /// The final hidden states [1, tokens, width] of one row of `segments`, from the text's `ids`,
  /// which may be undefined if there are none. In a split pass, a rank sees only its own frames.
  at::Tensor hidden(std::span<const Segment> segments, const at::Tensor& ids, const Media& media,
                    Pass& pass, const Mode& mode = {}) const;

  void expect(const SampleSize& typical) { typical_ = typical; }
  /// For samples of the size given to `expect`.
  double flops_per_token() const override;

  /// An estimate of the most that a training pass over one such row holds, apart from logits.
  uint64_t activation_bytes(int64_t tokens, int64_t frames, const Hardware& hardware,
                            ImageModel::Keeps keeps) const;

 private:
  at::Tensor pooled(const at::Tensor& pixels, bool activation_checkpointing) const;
  at::Tensor own_embeddings(std::span<const Segment> segments, const at::Tensor& ids,
                            const Media& media, const SequenceSplit& split, const Mode& mode) const;
  at::Tensor interleaved(std::span<const Segment> segments, const at::Tensor& ids,
                         const at::Tensor& seen) const;
  int64_t frames_at_once() const;

  ops::PixelStatistics statistics_;
  int64_t pooling_;
  bool trains_tower_;
  int64_t frame_overhead_ = 0;
  std::optional<Vit> tower_;
  std::optional<Mlp> connector_;
  std::optional<LanguageModel> language_;
  SampleSize typical_;
};

/// "tower", "connector", "language" or "encoding", by a parameter's name.
std::string part_of(const std::string& name);

}  // namespace phasor
