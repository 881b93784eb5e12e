#include "models/language/language_model.h"

#include <ATen/ATen.h>

#include "encodings/core/attend_split.h"
#include "platform/attention/sequence_split.h"
#include "platform/core/arithmetic.h"
#include "platform/ops/embedding/embedding.h"
#include "platform/ops/linear/linear.h"

namespace phasor {
namespace {

constexpr double kDeviation = 0.02;
// Matmuls are fastest on whole tiles: 50,257 tokens compute as 50,304.
constexpr int64_t kVocabularyMultiple = 128;

const Parameter& add_token_table(ParameterStore& store, const char* name, int64_t vocabulary,
                                 int64_t width) {
  const ParameterStore::BlockScope table(store, /*is_table=*/true);
  return store.add({.name = name,
                    .shape = {vocabulary, width},
                    .initializer = normal(kDeviation),
                    .decays = true,
                    .row_multiple = kVocabularyMultiple});
}

std::vector<Block> make_blocks(ParameterStore& store, const ModelShape& shape,
                               const BlockOptions& options) {
  std::vector<Block> blocks;
  blocks.reserve(shape.layers);
  for (int64_t layer = 0; layer < shape.layers; ++layer)
    blocks.emplace_back(store, layer, shape, options);
  return blocks;
}

}  // namespace

bool is_language_parameter(const std::string& name) {
  return std::ranges::any_of(std::array{"embedding.", "blocks.", "norm.", "head."},
                             [&](const char* part) { return name.starts_with(part); });
}

bool is_adapter(const std::string& name) { return name.find(".lora_") != std::string::npos; }

LanguageModel::LanguageModel(const LanguageOptions& options, int64_t vocabulary,
                             const Layout& layout, const EncodingChoice& encoding,
                             const Config& config, ParameterStore* shared)
    : Model(shared),
      shape_(options.shape(layout)),
      embedding_(add_token_table(parameters(), "embedding.weight", vocabulary, options.width)),
      encoding_(encoding, shape_, config, parameters()),
      blocks_(make_blocks(parameters(), shape_, options.block())),
      norm_(parameters(), "norm", options.width, options.norm_epsilon, options.block().norm),
      head_(options.tied
                ? nullptr
                : &add_token_table(parameters(), "head.weight", vocabulary, options.width)) {
  if (options.tied) parameters().tie(embedding_);
  if (options.lora.rank == 0) return;
  parameters().freeze(
      [](const std::string& name) { return is_language_parameter(name) && !is_adapter(name); });
}

Pass LanguageModel::new_pass(const Tokens& tokens, DecodeState* state) const {
  if (!context() || tokens.first_new() > 0) return {tokens, state};
  if (const int64_t length = tokens.layout().tokens(); !split_ || split_->tokens() != length)
    split_ = std::make_shared<SequenceSplit>(context(), length);
  return {.tokens = tokens, .state = state, .split = split_};
}

at::Tensor pick_rows(const at::Tensor& hidden, const at::Tensor& rows, const Pass& pass) {
  if (pass.split) return pass.split->pick(hidden, rows);
  const at::Tensor all = hidden.flatten(0, 1);
  return rows.size(0) < all.size(0) ? all.index_select(0, rows) : all;
}

at::Tensor LanguageModel::hidden(const at::Tensor& ids, Pass& pass, const Mode& mode) const {
  if (end_of_text_) {
    const at::Tensor all = pass.state != nullptr ? pass.state->append(this, 0, ids) : ids;
    pass.document_numbers = all.eq(*end_of_text_).cumsum(1) + pass.tokens.samples();
  }
  return transform(embed(pass.split ? pass.split->own(ids) : ids), pass, mode);
}

at::Tensor LanguageModel::embed(const at::Tensor& ids) const {
  return ops::embedding(ids, embedding_);
}

at::Tensor LanguageModel::transform(const at::Tensor& embeddings, Pass& pass,
                                    const Mode& mode) const {
  Residual residual{.stream = mode.dropped(encoding_.embed(embeddings, mode.seeded(pass)),
                                           "embedding", pass.split.get()),
                    .precision = embedding_.dtype()};
  encoding_.precompute(pass);
  for (const Block& block : blocks_) block(residual, pass, encoding_, mode);
  return norm_(residual);
}

at::Tensor LanguageModel::logits(const at::Tensor& hidden) const {
  return ops::linear(hidden, output()).slice(-1, 0, vocabulary()).to(at::kFloat);
}

at::Tensor LanguageModel::decode(const at::Tensor& ids, DecodeState& state) const {
  const Tokens tokens(Layout::text(state.tokens_seen + ids.size(1)), ids.device(),
                      state.tokens_seen);
  Pass pass{tokens, &state};
  state.tokens_seen += ids.size(1);
  return hidden(ids, pass);
}

double LanguageModel::flops_per_token(double tokens, double targets) const {
  double flops = static_cast<double>(6 * shape_.layers * shape_.heads * shape_.head_dim) * tokens;
  for (const Parameter& parameter : parameters().all()) {
    const ParameterSpec& spec = parameter.spec();
    const bool is_output = &parameter == &output();
    if (is_output || (spec.name.starts_with("blocks.") && spec.shape.size() == 2))
      flops +=
          static_cast<double>((parameter.is_frozen() ? 4 : 6) * spec.shape[0] * spec.shape[1]) *
          (is_output ? targets / tokens : 1);
  }
  return flops;
}

uint64_t LanguageModel::decoding_bytes(int64_t length, const Hardware& hardware) const {
  const at::ScalarType precision = hardware.precision;
  // The KV cache, and a copy for a continuation that shares its prefix.
  const uint64_t cached =
      4 * shape_.layers * shape_.key_heads * shape_.head_dim * at::elementSize(precision);
  return (length * cached) + (hardware.context_ranks > 1
                                  ? activation_bytes(1, length, hardware, 0)
                                  : length * blocks_[0].bytes_per_token(precision));
}

uint64_t LanguageModel::activation_bytes(int64_t samples, int64_t length, const Hardware& hardware,
                                         int64_t kept_blocks) const {
  const at::ScalarType precision = hardware.precision;
  const bool is_split = hardware.context_ranks > 1;
  const uint64_t tokens = samples * divide_up(length, hardware.context_ranks);
  const int64_t kept_inputs = kept_blocks > 0 ? shape_.layers - kept_blocks : 1;
  const uint64_t inputs = kept_inputs * shape_.width * (sizeof(float) + at::elementSize(precision));
  ops::AttentionBytes most;
  uint64_t all_kept = 0;
  for (int64_t layer = 0; layer < shape_.layers; ++layer) {
    const auto [kept, working] = is_split ? split_attention_bytes(encoding_, layer, shape_, samples,
                                                                  length, hardware, kept_blocks > 0)
                                          : attention_bytes(encoding_, layer, shape_, samples,
                                                            length, length, hardware.device);
    most = {std::max(most.kept, kept), std::max(most.working, working)};
    all_kept += kept;
  }
  if (is_split && encoding_.reads_embeddings())
    most.working += samples * length * shape_.width * sizeof(float);
  // Backward holds about half a block beside those that are kept.
  const uint64_t block = blocks_[0].bytes_per_token(precision);
  return (tokens * ((kept_blocks > 0 ? (kept_blocks * block) + (block / 2) : block) + inputs)) +
         std::min<uint64_t>(all_kept, kept_blocks * most.kept) + most.working;
}

}  // namespace phasor
