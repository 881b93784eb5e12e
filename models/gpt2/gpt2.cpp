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
    blocks.emplace_back(store, layer, shape, deviations);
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
      embedding_(store_.add({.name = "embedding.weight",
                             .shape = {vocabulary, options.width},
                             .initializer = normal(kDeviation),
                             .decays = true,
                             .row_multiple = kVocabularyMultiple})),
      encoding_(encoding, shape_, config, store_),
      blocks_(make_blocks(store_, shape_)),
      norm_(store_, "norm", options.width) {}

at::Tensor Gpt2::hidden(const at::Tensor& ids, Pass& pass, const Dropout& dropout,
                        bool recompute) const {
  Residual residual{
      .stream = dropout(encoding_.embed(ops::embedding(ids, embedding_), pass), "embedding"),
      .precision = embedding_.value().scalar_type()};
  for (const Block& block : blocks_) {
    recompute ? block.recomputed(residual, pass, encoding_, dropout)
              : block(residual, pass, encoding_, dropout);
  }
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
  const uint64_t element = at::elementSize(precision);
  const uint64_t channels = samples * length * shape_.width;
  // A block keeps the stream twice, in fp32; and two norms, the projection (3), the encoded query
  // and key, attention's output, and the network's inside before and after GELU (4 each).
  const uint64_t block = channels * ((2 * sizeof(float)) + (16 * element));
  const uint64_t inputs = (shape_.layers - kept_blocks) * channels * (sizeof(float) + element);
  uint64_t bytes = ((kept_blocks + 1) * block) + inputs;

  const uint64_t logits = shape_.heads * length * length;
  bool biased = false;
  int64_t unfused = 0;
  for (int64_t layer = 0; layer < shape_.layers; ++layer) {
    biased = biased || encoding_.biases_logits(layer);
    unfused += encoding_.rewrites_attention(layer) ? 1 : 0;
  }
  if (biased) bytes += logits * (sizeof(float) + element);
  if (unfused > 0)
    bytes += (std::min(unfused, kept_blocks) + 1) * samples * logits * 2 * sizeof(float);
  return bytes;
}

}  // namespace phasor
