#include "platform/attention/kernel/attention.h"

#include <ATen/ATen.h>

#include "platform/attention/kernel/kernel.h"
#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/projection/change.h"

namespace phasor::ops {

#ifndef PHASOR_CUDA
// NOLINTBEGIN(readability-redundant-declaration): weak, since only the tests define them
[[gnu::weak]] int64_t cuda_workspace_bytes(const AttentionBackwardArguments& args);
[[gnu::weak]] bool cuda_takes(const AttentionArguments& args);
// NOLINTEND(readability-redundant-declaration)
#endif

namespace {

at::Tensor reference_attention(const QueryKey& encoded, const at::Tensor& value,
                               const AttentionRule& rule) {
  const int64_t first_query = value.size(1) - encoded.query.size(1);
  const auto per_head = [&](const at::Tensor& x) {
    return x.to(at::kFloat).repeat_interleave(encoded.query.size(2) / x.size(2), 2).transpose(1, 2);
  };
  const auto per_row = [&](const at::Tensor& x) {
    return x.repeat({value.size(0) / x.size(0), 1});
  };
  at::Tensor logits = per_head(encoded.query).matmul(per_head(encoded.key).transpose(2, 3)) /
                      std::sqrt(value.size(3));
  if (const auto& [table, queries, keys] = rule.bias; table.defined()) {
    const at::Tensor index = per_row(queries).unsqueeze(2) - per_row(keys).unsqueeze(1);
    logits = logits + at::embedding(table.t(), index).permute({0, 3, 1, 2});
  }
  const at::Tensor groups =
      rule.spans.defined() ? per_row(rule.spans.select(2, 0)) : value.new_zeros({1, value.size(1)});
  at::Tensor visible = groups.slice(1, first_query).unsqueeze(2).eq(groups.unsqueeze(1));
  if (rule.causal) visible = visible.tril(first_query);
  const at::Tensor weights = at::where(visible.unsqueeze(1), logits, -INFINITY).softmax(3);
  return weights.matmul(per_head(value)).transpose(1, 2).to(value.scalar_type());
}

/// The inputs and outputs of the forward kernel, which backward needs again.
struct Attended {
  at::Tensor query, key, value, output, log_sums;
  AttentionRule rule;

  static Attended of(const TensorList& saved, bool causal) {
    return {saved[0], saved[1],
            saved[2], saved[3],
            saved[4], AttentionRule{causal, TableBias{saved[5], saved[6], saved[7]}, saved[8]}};
  }
  TensorList saved() const {
    const auto& [table, query_codes, key_codes] = rule.bias;
    return {query, key, value, output, log_sums, table, query_codes, key_codes, rule.spans};
  }
  AttentionArguments arguments() const {
    const auto size = [](const at::Tensor& of, int dim) {
      return of.defined() ? static_cast<int>(of.size(dim)) : 1;
    };
    return {.query = heads_of(query),
            .key = heads_of(key),
            .value = heads_of(value),
            .output = heads_of(output),
            .log_sums = pointer<float>(log_sums),
            .table = pointer<float>(rule.bias.table),
            .query_codes = pointer<int32_t>(rule.bias.query_codes),
            .key_codes = pointer<int32_t>(rule.bias.key_codes),
            .entries = size(rule.bias.table, 1),
            .code_rows = size(rule.bias.key_codes, 0),
            .spans = pointer<int32_t>(rule.spans),
            .span_rows = size(rule.spans, 0),
            .element = element_of(query),
            .batch = size(query, 0),
            .queries = size(query, 1),
            .keys = size(key, 1),
            .heads = size(query, 2),
            .key_heads = size(key, 2),
            .head_dim = size(key, 3),
            .causal = rule.causal,
            .scale = static_cast<float>(1 / std::sqrt(key.size(3)))};
  }
};

/// Packed like the QKV projection if possible, so that its backward need not concatenate them.
QueryKeyValue empty_gradients(const at::Tensor& query, const at::Tensor& key) {
  const auto empty = [&](at::IntArrayRef sizes) { return at::empty(sizes, key.options()); };
  if (query.size(1) != key.size(1))
    return {QueryKey{empty(query.sizes()), empty(key.sizes())}, empty(key.sizes())};
  return parts_of(
      {empty({key.size(0), key.size(1), query.size(2) + (2 * key.size(2)), key.size(3)}),
       query.size(2), key.size(2)});
}

TensorList attention_gradients(const Attended& forward, const at::Tensor& gradient,
                               bool trains_table) {
  const auto [pair, value] = empty_gradients(forward.query, forward.key);
  const at::Tensor table = trains_table ? at::empty_like(forward.rule.bias.table) : at::Tensor();
  AttentionBackwardArguments args{forward.arguments(), heads_of(gradient), heads_of(pair.query),
                                  heads_of(pair.key),  heads_of(value),    pointer<float>(table)};
  const int64_t bytes =
      uses_cuda_kernels(value.device()) ? cuda_workspace_bytes(args) : cpu_workspace_bytes(args);
  const at::Tensor workspace = at::empty({bytes}, value.options().dtype(at::kByte));
  args.workspace = pointer(workspace);
  launch(args, value.device());
  return {pair.query, pair.key, value, table};
}

bool is_trained(const TableBias& bias) {
  return bias.table.defined() && bias.table.requires_grad() && at::GradMode::is_enabled();
}

void check_attention(const QueryKey& encoded, const at::Tensor& value, const AttentionRule& rule) {
  const auto& [query, key] = encoded;
  TORCH_CHECK(query.dim() == 4 && key.dim() == 4 && key.sizes() == value.sizes() &&
                  query.size(0) == key.size(0) && query.size(1) <= key.size(1) &&
                  query.size(2) % key.size(2) == 0 && query.size(3) == key.size(3) &&
                  query.options().type_equal(key.options()) &&
                  key.options().type_equal(value.options()),
              "attention: queries ", query.sizes(), " do not match keys ", key.sizes(),
              " and values ", value.sizes());
  const auto fits = [&](const at::Tensor& entries, const at::Tensor& tokens) {
    return entries.scalar_type() == at::kInt && entries.device() == tokens.device() &&
           tokens.size(0) % entries.size(0) == 0 && entries.size(1) == tokens.size(1);
  };
  const auto& [table, query_codes, key_codes] = rule.bias;
  TORCH_CHECK(!table.defined() || ((table.size(0) == 1 || table.size(0) == query.size(2)) &&
                                   table.device() == query.device() && fits(query_codes, query) &&
                                   fits(key_codes, key)),
              "attention: expected a bias for each head of ", query.sizes(), ", on their device");
  TORCH_CHECK(!rule.spans.defined() || fits(rule.spans, key),
              "attention: expected a span for each key");
}

}  // namespace

bool fuses_attention(const QueryKey& encoded, const AttentionRule& rule) {
  const at::Tensor& table = rule.bias.table;
  if (!is_fused(Op::Attention) || !is_kernel_type(encoded.key) ||
      (table.defined() && table.scalar_type() != at::kFloat))
    return false;
  const Attended sizes{.query = encoded.query, .key = encoded.key, .rule = rule};
  return !uses_cuda_kernels(encoded.key.device()) || cuda_takes(sizes.arguments());
}

bool fuses_table_bias(at::Device device, at::ScalarType precision, int64_t head_dim) {
  const Element element = precision == at::kBFloat16 ? Element::BFloat16 : Element::Float32;
  return is_fused(Op::Attention) && (device.is_cpu() || cuda_has_kernel(element, head_dim));
}

at::Tensor attention(const QueryKey& encoded, const at::Tensor& value, const AttentionRule& rule) {
  check_attention(encoded, value, rule);
  if (!fuses_attention(encoded, rule)) return reference_attention(encoded, value, rule);
  at::Tensor table = rule.bias.table;
  if (table.defined()) table = table.expand({encoded.query.size(2), -1});
  return with_backward(
      {encoded.query, encoded.key, value, table},
      [&] {
        const at::Tensor& query = encoded.query;
        const Attended forward{aligned_heads(query),
                               aligned_heads(encoded.key),
                               aligned_heads(value),
                               at::empty(query.sizes(), query.options()),
                               at::empty({query.size(0), query.size(2), query.size(1)},
                                         query.options().dtype(at::kFloat)),
                               AttentionRule{rule.causal,
                                             TableBias{dense(table), dense(rule.bias.query_codes),
                                                       dense(rule.bias.key_codes)},
                                             dense(rule.spans)}};
        launch(forward.arguments(), query.device());
        return Forward{{forward.output}, forward.saved()};
      },
      [causal = rule.causal, trains = is_trained(rule.bias)](const TensorList& gradients,
                                                             const TensorList& saved) {
        return attention_gradients(Attended::of(saved, causal), aligned_heads(gradients[0]),
                                   trains);
      })[0];
}

}  // namespace phasor::ops
