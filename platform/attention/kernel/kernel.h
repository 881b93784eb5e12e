#pragma once

#include "platform/device/kernel/heads.h"

namespace phasor::ops {

/// softmax(scale q k + bias) v, a tile at a time. The queries belong to the last tokens of the
/// keys, and each sees at least itself. With GQA, query head h reads KV head h / `group()`.
struct AttentionArguments {
  Heads query, key, value, output;
  float* log_sums;  // [batch, heads, queries]: each softmax's log-sum-exp, for backward

  /// With a table, the bias is table[head, query_codes[query] - key_codes[key]]. Row b of the batch
  /// has row b % code_rows of the codes. The index is within the table for every query and key.
  const float* table;          // [heads, entries], or null
  const int32_t* query_codes;  // [code_rows, queries]
  const int32_t* key_codes;    // [code_rows, keys]
  int entries, code_rows;

  /// For each token, the first token of its group and the one after the last; a group need not be
  /// contiguous. A query sees the keys of its group. Row b of the batch uses row b % span_rows.
  const int32_t* spans;  // [span_rows, keys, 2], or null for one group
  int span_rows;

  Element element;
  int batch, queries, keys, heads, key_heads, head_dim;
  bool causal;
  float scale;

  PHASOR_SHARED int group() const { return heads / key_heads; }
  /// The token of query 0.
  PHASOR_SHARED int first_query() const { return keys - queries; }
};

/// Overwrites the gradients. Their bits depend on neither threads nor timing.
struct AttentionBackwardArguments {
  AttentionArguments forward;
  Heads output_gradient, query_gradient, key_gradient, value_gradient;
  float* table_gradient;  // [heads, entries], or null
  void* workspace;
};

void run_cpu(const AttentionArguments& args);
void run_cuda(const AttentionArguments& args, void* stream);
void run_cpu(const AttentionBackwardArguments& args);
void run_cuda(const AttentionBackwardArguments& args, void* stream);

int64_t cpu_workspace_bytes(const AttentionBackwardArguments& args);
int64_t cuda_workspace_bytes(const AttentionBackwardArguments& args);

inline bool cuda_has_kernel(Element element, int64_t head_dim) {
  return element == Element::BFloat16 && (head_dim == 32 || head_dim == 64 || head_dim == 128);
}

/// Whether the CUDA kernels serve these sizes on the selected GPU. Every head must also start at a
/// multiple of 16 bytes.
bool cuda_takes(const AttentionArguments& args);

}  // namespace phasor::ops
