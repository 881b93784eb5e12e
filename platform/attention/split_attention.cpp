#include "platform/attention/split_attention.h"

#include <ATen/ATen.h>

#include "platform/device/release.h"
#include "platform/parameters/activation_checkpointing.h"

namespace phasor::ops {
namespace {

/// The keys and values of each group of heads, on their way between the ranks. Forward takes the
/// groups in order and backward in reverse, and each starts the exchange of the next.
class KeyExchange : public std::enable_shared_from_this<KeyExchange> {
 public:
  explicit KeyExchange(std::shared_ptr<const SequenceSplit> split) : split_(std::move(split)) {}

  /// Takes each group's own keys and values, joined along their channels. Returns the same,
  /// for `arrive`.
  TensorList begin(const TensorList& own, int64_t key_dim) {
    key_dim_ = key_dim;
    for (const at::Tensor& part : own) groups_.push_back({part.detach()});
    start_gathering(0);
    return with_backward(
        own,
        [&] {
          Forward same;
          for (const at::Tensor& part : own) same.outputs.push_back(part.variable_data());
          return same;
        },
        [self = shared_from_this()](const TensorList& gradients, const TensorList&) {
          self->finish_scattering();
          return gradients;
        });
  }

  /// The keys and the values up to the end of the first chunk, then of the second.
  TensorList arrive(size_t group, const at::Tensor& own) {
    return with_backward(
        {own},
        [&] {
          groups_[group].whole = split_->empty_whole(groups_[group].own);
          finish_gathering(group, group + 1);
          Forward prefixes;
          for (const int64_t start : split_->starts()) {
            const at::Tensor seen = groups_[group].whole.slice(1, 0, start + split_->chunk());
            prefixes.outputs.push_back(seen.slice(3, 0, key_dim_).variable_data());
            prefixes.outputs.push_back(seen.slice(3, key_dim_).variable_data());
          }
          return prefixes;
        },
        [self = shared_from_this(), group](const TensorList& gradients, const TensorList&) {
          return TensorList{self->start_scattering(group, gradients)};
        });
  }

  /// Lets go of a group's whole keys and values, until backward reaches its `outputs`.
  TensorList leave(size_t group, const TensorList& outputs) {
    if (!keeps_activations()) {
      groups_[group].whole.reset();
      return outputs;
    }
    release_memory(groups_[group].whole);
    return with_backward(
        outputs, [&] { return Forward{{outputs[0].variable_data(), outputs[1].variable_data()}}; },
        [self = shared_from_this(), group](const TensorList& gradients, const TensorList&) {
          restore_memory(self->groups_[group].whole);
          if (!self->gathering_) self->start_gathering(group);
          self->finish_gathering(group, group - 1);
          return gradients;
        });
  }

 private:
  struct Group {
    at::Tensor own;
    at::Tensor whole;
  };

  void start_gathering(size_t group) { gathering_.emplace(*split_, groups_[group].own); }

  void finish_gathering(size_t group, size_t next) {
    gathering_.value().write(groups_[group].whole);
    gathering_.reset();
    if (next < groups_.size()) start_gathering(next);
  }

  /// The gradient that this returns is written later, before the node of `begin` hands it on.
  at::Tensor start_scattering(size_t group, const TensorList& gradients) {
    const at::Tensor own = std::exchange(groups_[group], {}).own;
    finish_scattering();
    TensorList joined;
    for (size_t which = 0; which < 2; ++which) {
      const int64_t end = split_->starts().at(which) + split_->chunk();
      const auto or_zeros = [&](const at::Tensor& gradient, int64_t channels) {
        return gradient.defined() ? gradient
                                  : own.new_zeros({own.size(0), end, own.size(2), channels});
      };
      joined.push_back(at::cat({or_zeros(gradients[2 * which], key_dim_),
                                or_zeros(gradients[(2 * which) + 1], own.size(3) - key_dim_)},
                               3));
    }
    scattered_ = at::empty_like(own);
    scattering_.emplace(*split_, joined);
    return scattered_;
  }

  void finish_scattering() {
    if (scattering_) scattering_->write(std::exchange(scattered_, {}));
    scattering_.reset();
  }

  std::shared_ptr<const SequenceSplit> split_;
  int64_t key_dim_ = 0;
  std::vector<Group> groups_;
  std::optional<SequenceSplit::Gathering> gathering_;
  std::optional<SequenceSplit::Scattering> scattering_;
  at::Tensor scattered_;
};

/// The description for the query heads from `first` on.
AttentionSpec for_heads(AttentionSpec spec, int64_t first, int64_t count) {
  const auto cut = [&](at::Tensor& by_head, int dim) {
    if (by_head.defined() && by_head.size(dim) > count) by_head = by_head.narrow(dim, first, count);
  };
  for (TableBias& bias : spec.tables) cut(bias.table, 0);
  for (auto& [terms, factors] : spec.key_biases) {
    cut(terms, 2);
    cut(factors, 2);
  }
  return spec;
}

/// The description for the queries of one of this rank's chunks, and the keys up to its end.
AttentionSpec for_chunk(AttentionSpec spec, const SequenceSplit& split, size_t which,
                        const at::Tensor& query) {
  const int64_t start = split.starts().at(which);
  const int64_t end = start + split.chunk();
  spec.first_query = start;
  Mask& mask = spec.mask;
  if (!spec.scores && !spec.rule) {
    // LibTorch's kernels would copy the keys of several rows, and backward would keep the copy.
    const bool suits_library =
        query.is_cuda() && mask.samples != nullptr && !mask.spans.defined() && query.size(0) == 1;
    mask.samples = suits_library ? &split.up_to_chunk(which, query.device()) : nullptr;
  }
  if (mask.spans.defined()) mask.spans = mask.spans.slice(1, 0, end).clamp_max(end);
  for (auto& [table, query_codes, key_codes] : spec.tables) {
    query_codes = query_codes.slice(1, start, end);
    key_codes = key_codes.slice(1, 0, end);
  }
  for (auto& [terms, factors] : spec.key_biases) {
    terms = terms.slice(1, 0, end);
    if (factors.defined()) factors = factors.slice(1, start, end);
  }
  return spec;
}

}  // namespace

int64_t key_head_groups(int64_t key_heads) { return std::min<int64_t>(key_heads, 4); }

at::Tensor split_attention(const QueryKey& encoded, const at::Tensor& value,
                           const AttentionSpec& spec,
                           const std::shared_ptr<const SequenceSplit>& split) {
  TORCH_CHECK(spec.mask.causal && !spec.at_once && spec.first_query == 0,
              "split_attention: expected causal attention by blocks, without cached keys");
  const int64_t key_heads = value.size(2);
  const int64_t groups = spec.scores || spec.rule ? 1 : key_head_groups(key_heads);
  std::vector<int64_t> key_counts;
  std::vector<int64_t> query_counts;
  for (int64_t group = 0; group < groups; ++group) {
    key_counts.push_back((key_heads + group) / groups);
    query_counts.push_back(key_counts.back() * (encoded.query.size(2) / key_heads));
  }
  const TensorList queries = encoded.query.contiguous().split_with_sizes(query_counts, 2);
  const auto exchange = std::make_shared<KeyExchange>(split);
  const TensorList own = exchange->begin(
      at::cat({encoded.key, value}, 3).split_with_sizes(key_counts, 2), encoded.key.size(3));
  std::array<TensorList, 2> by_chunk;
  for (int64_t group = 0, first = 0; group < groups; first += query_counts[group++]) {
    const AttentionSpec of_heads = for_heads(spec, first, query_counts[group]);
    TensorList chunks = queries[group].chunk(2, 1);
    const TensorList seen = exchange->arrive(group, own[group]);
    for (size_t which = 0; which < 2; ++which) {
      chunks[which] = attention({chunks[which], seen[2 * which]}, seen[(2 * which) + 1],
                                for_chunk(of_heads, *split, which, value))
                          .output;
    }
    chunks = exchange->leave(group, chunks);
    for (size_t which = 0; which < 2; ++which) by_chunk.at(which).push_back(chunks[which]);
  }
  return at::cat({at::cat(by_chunk[0], 2), at::cat(by_chunk[1], 2)}, 1);
}

}  // namespace phasor::ops
