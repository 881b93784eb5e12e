// Self-Extend (Jin et al. 2024, arXiv 2401.01325) and ReRoPE (Su 2023) extend a model trained with
// RoPE. A key fewer than w positions before the query is scored as in RoPE. For the others, key j
// stands at g(j) and query i at g(i) + w - w / G, where g(p) is floor(p / G) in Self-Extend and
// p / G in Leaky ReRoPE. ReRoPE is the limit of a large G: their distance is w.
//
// Training steps are RoPE's. A model that trained on the shortened distances would meet longer ones
// in a longer text, as RoPE does.

#include <ATen/ATen.h>

#include "encodings/core/text_only.h"
#include "encodings/rotary/rope.h"
#include "encodings/rotary/training_length.h"
#include "platform/attention/attention.h"

namespace phasor {
namespace {

class SelfExtend final : public Rope {
 public:
  struct Options {
    RopeOptions rope;
    std::string method = "grouped";
    std::optional<int64_t> window;
    int64_t group = 8;
    TrainingLength length;

    void declare(Keys& keys) {
      rope.declare(keys);
      keys.add("method", method, "Beyond the window: Self-Extend, ReRoPE or Leaky ReRoPE")
          .one_of({"grouped", "rerope", "leaky"});
      keys.add("window", window,
               "Distances below this are exact; defaults to a quarter of training_length")
          .at_least(1);
      keys.add("group", group, "Beyond the window, this many positions count as one")
          .at_least(2)
          .only_if(R"(method = "grouped" or "leaky")", [this] { return method != "rerope"; });
      length.declare(keys).only_if("the default window", [this] { return !window; });
    }
  };

  SelfExtend(const Options& options, const EncodingSetup& setup)
      : Rope(options.rope, setup),
        window_(options.window.value_or(std::max<int64_t>(1, options.length.tokens() / 4))),
        group_(options.method == "rerope" ? INFINITY : static_cast<double>(options.group)),
        floors_(options.method == "grouped"),
        key_channels_(setup.shape.key_heads * setup.shape.head_dim) {}

  std::optional<std::string> refuses(const Layout& layout) const override {
    return refuse_unless_sequence("self_extend", layout);
  }

  Claims claims() const override {
    return {.preserves_norms = Rope::claims().preserves_norms, .relative = !floors_};
  }

  bool replaces_dot_product() const override { return true; }
  int64_t activations_per_token() const override { return key_channels_; }

  /// The keys at their far positions, or in training nothing.
  std::vector<at::Tensor> features(const QueryKey& encoded, const Site& site) const override {
    if (site.pass.sample_positions.defined()) return {};
    return {rotated(encoded.key.to(at::kFloat), to_far(site.pass.tokens, 0, &group_))};
  }

  std::optional<at::Tensor> fused_scores(const QueryKey& encoded, const at::Tensor& value,
                                         const ops::AttentionSpec& rest) const override {
    if (!rest.features.empty()) return {};
    return ops::attention(encoded, value, rest).output;
  }

  at::Tensor scores(const at::Tensor& logits, const QueryBlock& block) const override {
    if (block.features.empty()) return logits;
    const auto window = static_cast<double>(window_);
    const at::Tensor angles =
        to_far(block.tokens, window - (window / group_), &window_)
            .narrow(1, block.first_query - block.tokens.first_new(), logits.size(2));
    const at::Tensor query = rotated(block.query.transpose(1, 2), angles).transpose(1, 2);
    const at::Tensor key = block.of_keys(block.features[0]).permute({0, 2, 3, 1});
    // The query heads that share a key head are the rows of one matmul.
    const at::Tensor far =
        query.reshape({key.size(0), key.size(1), -1, key.size(2)}).matmul(key).view_as(logits);
    // Only the dot products are exchanged, so the biases in the logits stay.
    const at::Tensor change = far - block.query.matmul(block.key.mT());
    return logits.addcmul(change, block.offsets().ge(window_).to(at::kFloat), block.scale);
  }

 private:
  /// The angles from the new tokens' positions p to g(p) + shift.
  at::Tensor to_far(const Tokens& tokens, double shift, const void* owner) const {
    return tokens.cached(owner, [&] {
      const at::Tensor positions = tokens.only_new(tokens.positions()).to(at::kDouble);
      const at::Tensor far = floors_ ? positions.div(group_, "floor") : positions / group_;
      return angles_of(far + shift - positions, tokens);
    });
  }

  at::Tensor rotated(const at::Tensor& heads, const at::Tensor& angles) const {
    return ops::rotate({heads, heads}, angles, pairing()).key;
  }

  int64_t window_;
  double group_;
  bool floors_;
  int64_t key_channels_;
};

const EncodingRegistration<SelfExtend> registration(
    "self_extend", "Self-Extend and ReRoPE: RoPE with shortened distances beyond a window");

}  // namespace
}  // namespace phasor
