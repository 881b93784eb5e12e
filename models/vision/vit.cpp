#include "models/vision/vit.h"

#include "platform/layout/grid.h"

namespace phasor {

Vit::Vit(const VisionOptions& options, Extent size, const EncodingChoice& encoding,
         const Config& config, ParameterStore* shared)
    : ImageModel(options, size, shared),
      shape_{.layers = options.layers,
             .heads = options.heads,
             .key_heads = options.heads,
             .head_dim = options.width / options.heads,
             .width = options.width,
             .causal = false,
             .layout = layout(0, size)},
      class_token_(options.class_token
                       ? &parameters().add(
                             {"class_token", {options.width}, normal(0.02), false, /*fp32=*/true})
                       : nullptr),
      encoding_(encoding, shape_, config, parameters()) {
  if (options.embedding_norm)
    embedding_norm_.emplace(parameters(), "embedding_norm", options.width, options.norm_epsilon);
}

Vit::Vit(const VisionOptions& options, int64_t layers, Extent size, const EncodingChoice& encoding,
         const Config& config, ParameterStore& shared)
    : Vit(options, size, encoding, config, &shared) {
  TORCH_CHECK(layers >= 0 && layers <= options.layers, "a tower of ", options.layers,
              " blocks cannot be cut to ", layers);
  for (int64_t layer = 0; layer < layers; ++layer)
    blocks_.emplace_back(parameters(), layer, shape_, options.block());
}

Vit::Vit(const VisionOptions& options, int64_t classes, Extent training_size,
         const EncodingChoice& encoding, const Config& config)
    : Vit(options, training_size, encoding, config, nullptr) {
  BlockOptions block = options.block();
  for (int64_t layer = 0; layer < options.layers; ++layer) {
    if (options.class_token && layer + 1 == options.layers) block.outputs = 1;
    blocks_.emplace_back(parameters(), layer, shape_, block);
  }
  norm_.emplace(parameters(), "norm", options.width, options.norm_epsilon);
  head_.emplace(parameters(), "head", options.width, classes, block.mlp.down.deviation);
}

Layout Vit::layout(int64_t /*layer*/, Extent size) const {
  return image_layout(patch_grid(size), options().class_token);
}

Residual Vit::after_blocks(const at::Tensor& patches, const Mode& mode, PassExtras& extras) const {
  Pass pass{.tokens = tokens_of({patches.size(1), patches.size(2)}, options().class_token),
            .watcher = extras.watcher};
  at::Tensor embeddings = embed_patches(patches);
  if (class_token_ != nullptr)
    embeddings = at::cat({class_token_->use().expand({patches.size(0), 1, -1}), embeddings}, 1);
  embeddings = encoding_.embed(embeddings, pass);
  if (embedding_norm_) embeddings = embedding_norm_->of(embeddings);
  Residual residual{.stream = mode.dropped(embeddings, "embedding"), .precision = precision()};
  for (const Block& block : blocks_) block(residual, pass, encoding_, mode);
  extras.losses = pass.losses;
  return residual;
}

at::Tensor Vit::features(const at::Tensor& patches, const Mode& mode) const {
  PassExtras extras;
  Residual residual = after_blocks(taken(patches, training_size()), mode, extras);
  return residual.folded().slice(1, class_token_ != nullptr ? 1 : 0);
}

at::Tensor Vit::logits(const at::Tensor& patches, const Mode& mode, PassExtras& extras) const {
  TORCH_CHECK(head_, "a tower has no classifier");
  Residual residual = after_blocks(patches, mode, extras);
  // With a class token, that is the only one left.
  return (*head_)((*norm_)(residual).mean(1)).to(at::kFloat);
}

}  // namespace phasor
