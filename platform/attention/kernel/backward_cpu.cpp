#include <cfloat>

#include "platform/attention/kernel/head_pass.h"
#include "platform/device/kernel/math.h"

namespace phasor::ops {
namespace {

using namespace attention_tiles;

/// The table's gradient is summed in this many groups of rows, for any number of threads.
constexpr int kRowGroups = 8;

/// Scratch memory for the partial sums that are reduced after the main pass.
struct Workspace {
  explicit Workspace(const AttentionBackwardArguments& args)
      : row_groups(args.table_gradient != nullptr ? std::min(kRowGroups, args.forward.batch)
                                                  : args.forward.batch),
        table_floats(args.table_gradient != nullptr
                         ? int64_t{args.forward.heads} * args.forward.entries
                         : 0),
        tables(static_cast<float*>(args.workspace)) {
    const AttentionArguments& sizes = args.forward;
    const int64_t token = int64_t{sizes.heads} * sizes.head_dim;
    const int64_t one = sizes.group() > 1 ? token * sizes.keys * sizes.batch : 0;
    floats = (row_groups * table_floats) + (2 * one);
    if (tables == nullptr || one == 0) return;
    keys = {tables + floats - one, token * sizes.keys, token, sizes.head_dim};
    values = {tables + floats - (2 * one), token * sizes.keys, token, sizes.head_dim};
  }

  int row_groups;
  int64_t table_floats, floats;
  float* tables;           // [row_groups, heads, entries]
  Heads keys{}, values{};  // with GQA: fp32 gradients for each query head
};

class BackwardPass : HeadPass {
 public:
  explicit BackwardPass(const AttentionBackwardArguments& args)
      : HeadPass(args.forward, true), all_(args), workspace_(args) {}

  void run(int64_t group, int64_t head) {
    if (all_.table_gradient != nullptr) {
      table_ = workspace_.tables + (group * workspace_.table_floats) + (head * args_.entries);
      std::fill_n(table_, args_.entries, 0.0F);
    }
    const auto first_row = [&](int64_t of) { return args_.batch * of / workspace_.row_groups; };
    for (int64_t row = first_row(group); row < first_row(group + 1); ++row) run_row(row, head);
    if (table_ != nullptr) scatter_biases({});
  }

 private:
  void run_row(int64_t row, int64_t head) {
    begin_head(row, head);
    std::fill_n(key_sums_.data, int64_t{args_.keys} * width_, 0.0F);
    std::fill_n(value_sums_.data, int64_t{args_.keys} * width_, 0.0F);
    for (int query = 0; query < args_.queries; query += kBlock) {
      begin_block(query, std::min(kBlock, args_.queries - query));
      for_each_tile(query, [&](const Tile& tile) { add(tile); });
      for_each_entry(args_.head_dim, 0, whole_lanes(count_),
                     [sums = query_sums_, scale = args_.scale](int64_t channel, int64_t i) {
                       sums[channel][i] *= scale;
                     });
      write_lanes(query_sums_, all_.query_gradient);
    }
    const bool shared = args_.group() > 1;
    const Element element = shared ? Element::Float32 : args_.element;
    write(key_sums_, shared ? workspace_.keys : all_.key_gradient, element, 0, args_.keys);
    write(value_sums_, shared ? workspace_.values : all_.value_gradient, element, 0, args_.keys);
  }

  void begin_block(int query, int count) {
    read(all_.output_gradient, head_, query, count, gradients_);
    transpose_tiles(gradients_, gradients_across_, count, args_.head_dim);
    read(args_.output, head_, query, count, queries_);
    transpose_tiles(queries_, query_sums_, count, args_.head_dim);
    std::fill_n(means_, kBlock, 0.0F);
    for_each_entry(args_.head_dim, 0, whole_lanes(count),
                   [means = means_, outputs = query_sums_, gradients = gradients_across_](
                       int64_t channel, int64_t i) {
                     means[i] += outputs[channel][i] * gradients[channel][i];
                     outputs[channel][i] = 0;
                   });
    // Lanes past the last query get weights of zero.
    std::fill(std::copy_n(log_sums(query), count, offsets_), offsets_ + kBlock, FLT_MAX);
  }

  void add(const Tile& tile) {
    against_lanes(tile, values_, gradients_across_, dlogits_, {});
    for_each_entry(tile.keys, tile.first_lane, tile.lanes,
                   [weights = logits_, dlogits = dlogits_, offsets = offsets_, means = means_](
                       int64_t key, int64_t i) {
                     const float weight = fast_exp(weights[key][i] - offsets[i]);
                     weights[key][i] = weight;
                     dlogits[key][i] = weight * (dlogits[key][i] - means[i]);
                   });
    const auto add_to_keys = [&](Rows weights, Rows tokens, Rows sums) {
      multiply_tiles({weights.from(0, tile.first_lane).plain(), tokens.from(tile.first_lane, 0),
                      sums.from(tile.key, 0), sums.from(tile.key, 0), tile.keys, width_,
                      count_ - tile.first_lane});
    };
    add_to_keys(logits_, gradients_, value_sums_);
    add_to_keys(dlogits_, queries_, key_sums_);
    add_to_lanes(tile, keys_, dlogits_, query_sums_);
    if (table_ == nullptr) return;
    if (place_of(tile) != held_) scatter_biases(place_of(tile));
    for_each_entry(tile.keys, tile.first_lane, tile.lanes,
                   [sums = bias_sums_, dlogits = dlogits_](int64_t key, int64_t i) {
                     sums[key][i] += dlogits[key][i];
                   });
  }

  /// Adds the pending bias gradients to the table's gradient, and starts on tile `next`.
  void scatter_biases(const Place& next) {
    const int count = std::min(kBlock, args_.queries - held_.query);
    for (int key = 0; key < held_.keys; ++key) {
      const int32_t* codes = query_codes(held_);
      const int32_t own = key_codes(held_)[key];
      for (int i = 0; i < count; ++i) table_[codes[i] - own] += bias_sums_[key][i];
    }
    held_ = next;
    std::fill_n(bias_sums_.data, next.keys * kBlock, 0.0F);
  }

  const AttentionBackwardArguments& all_;
  const Workspace workspace_;
  const Rows key_sums_ = take(args_.keys, width_);
  const Rows value_sums_ = take(args_.keys, width_);
  const Rows query_sums_ = take(width_, kBlock);
  const Rows gradients_ = take(kBlock, width_);  // of the output
  const Rows gradients_across_ = take(width_, kBlock);
  const Rows dlogits_ = take(kChunk, kBlock);  // the weights' gradients, and then the logits'
  const Rows bias_sums_ = take(kChunk, kBlock);
  float* offsets_ = take(1, kBlock).data;  // by lane: the log of the softmax's sum
  float* means_ = take(1, kBlock).data;    // by lane: dot(dO, O)
  float* table_ = nullptr;
  Place held_;
};

void sum_over_groups(const AttentionArguments& args, const Heads& by_query_head, const Heads& to) {
  with_element(args.element, [&]<class T>(T) {
    for_each_item(int64_t{args.batch} * args.keys * args.key_heads, 64, [&](int64_t item) {
      const int64_t head = item % args.key_heads;
      const int64_t token = item / args.key_heads % args.keys;
      const int64_t row = item / args.key_heads / args.keys;
      auto* sum = by_query_head.at<float>(row, token, head * args.group());
      for (int other = 1; other < args.group(); ++other) {
#pragma omp simd
        for (int i = 0; i < args.head_dim; ++i) sum[i] += sum[(other * args.head_dim) + i];
      }
      std::transform(sum, sum + args.head_dim, to.at<T>(row, token, head), narrow<T>);
    });
  });
}

}  // namespace

int64_t cpu_workspace_bytes(const AttentionBackwardArguments& args) {
  return Workspace(args).floats * int64_t{sizeof(float)};
}

void run_cpu(const AttentionBackwardArguments& args) {
  const Workspace workspace(args);
  const int64_t heads = args.forward.heads;
  parallel_ranges(workspace.row_groups * heads, 1, [&](int64_t begin, int64_t end) {
    BackwardPass pass(args);
    for (int64_t i = begin; i < end; ++i) pass.run(i / heads, i % heads);
  });
  if (args.forward.group() > 1) {
    sum_over_groups(args.forward, workspace.keys, args.key_gradient);
    sum_over_groups(args.forward, workspace.values, args.value_gradient);
  }
  for (int64_t i = 0; i < workspace.table_floats; ++i) {
    float sum = 0;
    for (int group = 0; group < workspace.row_groups; ++group)
      sum += workspace.tables[(group * workspace.table_floats) + i];
    args.table_gradient[i] = sum;
  }
}

}  // namespace phasor::ops
