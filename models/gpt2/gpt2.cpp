#include "models/gpt2/gpt2.h"

#include <ATen/ATen.h>

#include "platform/ops/embedding/embedding.h"

namespace phasor {
namespace {

constexpr double kDeviation = 0.02;
// Matrix products are fastest on whole tiles: 50,257 tokens compute as 50,304.
constexpr int64_t kVocabularyMultiple = 128;

std::vector<Block> make_blocks(ParameterStore& store, const ModelShape& shape) {
  const Deviations deviations{kDeviation, kDeviation / std::sqrt(2 * shape.layers)};
  std::vector<Block> blocks;
  blocks.reserve(shape.layers);
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    blocks.emplace_back(store, layer, shape, BlockOptions{deviations});
  }
  return blocks;
}

}  // namespace

Gpt2::Gpt2(const Gpt2Options& options, int64_t vocabulary, const Layout& layout,
           const EncodingChoice& encoding, const Config& config)
    : shape_{.layers = options.layers,
             .heads = options.heads,
             .key_heads = options.heads,
             .head_dim = options.width / options.heads,
             .width = options.width,
             .causal = true,
             .layout = layout},
      embedding_(parameters().add({.name = "embedding.weight",
                                   .shape = {vocabulary, options.width},
                                   .initializer = normal(kDeviation),
                                   .decays = true,
                                   .row_multiple = kVocabularyMultiple})),
      encoding_(encoding, shape_, config, parameters()),
      blocks_(make_blocks(parameters(), shape_)),
      norm_(parameters(), "norm", options.width) {}

at::Tensor Gpt2::hidden(const at::Tensor& ids, Pass& pass, const Mode& mode) const {
  Residual residual{
      .stream = mode.dropped(encoding_.embed(ops::embedding(ids, embedding_), pass), "embedding"),
      .precision = embedding_.value().scalar_type()};
  for (const Block& block : blocks_) block(residual, pass, encoding_, mode);
  return norm_(residual);
}

at::Tensor Gpt2::logits(const at::Tensor& hidden) const {
  return ops::linear(hidden, embedding_).slice(-1, 0, vocabulary()).to(at::kFloat);
}

at::Tensor Gpt2::decode(const at::Tensor& ids, DecodeState& state) const {
  const Tokens tokens(Layout::text(state.tokens_seen + ids.size(1)), ids.device(),
                      state.tokens_seen);
  Pass pass{tokens, &state};
  state.tokens_seen += ids.size(1);
  return hidden(ids, pass);
}

double Gpt2::flops_per_token() const {
  const int64_t per_layer = shape_.width * ((12 * shape_.width) + shape_.layout.tokens());
  return 6 * static_cast<double>((shape_.layers * per_layer) + (vocabulary() * shape_.width));
}

uint64_t Gpt2::activation_bytes(int64_t samples, int64_t length, at::ScalarType precision,
                                int64_t kept_blocks) const {
  const uint64_t tokens = samples * length;
  const uint64_t inputs =
      (shape_.layers - kept_blocks) * shape_.width * (sizeof(float) + at::elementSize(precision));
  AttentionBytes most;
  int64_t unfused = 0;
  for (int64_t layer = 0; layer < shape_.layers; ++layer) {
    const AttentionBytes own =
        attention_bytes(encoding_, layer, shape_.heads, samples, length, precision);
    most = {std::max(most.mask, own.mask), std::max(most.logits, own.logits)};
    unfused += own.logits > 0 ? 1 : 0;
  }
  return (tokens * (((kept_blocks + 1) * blocks_[0].bytes_per_token(precision)) + inputs)) +
         most.mask + ((std::min(unfused, kept_blocks) + 1) * most.logits);
}

}  // namespace phasor
