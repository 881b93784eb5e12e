// Mixed 2D RoPE (Heo, Park, Han and Yun 2024, arXiv 2403.13298): pair j rotates by fx_j * column +
// fy_j * row, with fx and fy trained for each layer and head. They start as the axial frequencies,
// in axes that each head has rotated at random.
#include <numbers>

#include "encodings/core/registry.h"
#include "encodings/rotary/grid_rotary.h"

namespace phasor {
namespace {

/// Above this many angles in all layers, their memory matters more than the number of launches.
constexpr int64_t kMostAnglesAtOnce = int64_t{1} << 22;

/// float64 [axes, axes]. Each plane of two axes rotates by a uniform angle.
at::Tensor random_rotation(int64_t axes, RandomKey key) {
  at::Tensor rotation = at::eye(axes, at::kDouble);
  for (int64_t first = 0; first < axes; ++first) {
    for (int64_t second = first + 1; second < axes; ++second) {
      const double angle = 2 * std::numbers::pi * key.uniform(first + second);
      const at::Tensor plane = at::eye(axes, at::kDouble);
      plane[first][first] = plane[second][second] = std::cos(angle);
      plane[second][first] = std::sin(angle);
      plane[first][second] = -std::sin(angle);
      rotation = plane.mm(rotation);
    }
  }
  return rotation;
}

class RopeMixed final : public GridRotary {
 public:
  struct Options {
    RotaryOptions rotary{.base = 10};

    void declare(Keys& keys) {
      rotary.declare(keys);
      keys.at("base").help = "RoPE theta of the initial frequencies; no effect on loaded weights";
      keys.at("base").initialises = true;
    }
  };

  RopeMixed(const Options& options, const EncodingSetup& setup)
      : GridRotary(options.rotary, setup), heads_(setup.shape.key_heads) {
    const Initializer rotated = [axial = axial_frequencies()](at::IntArrayRef shape,
                                                              RandomKey key) {
      std::vector<at::Tensor> heads(shape[1]);
      for (size_t head = 0; head < heads.size(); ++head)
        heads[head] = random_rotation(shape[0], key.with(head)).mm(axial);
      return at::stack(heads, 1).to(at::kFloat);
    };
    for (const int64_t layer : setup.layers) {
      frequencies_[layer] = &setup.add_parameter({fmt::format("{}.frequencies", layer),
                                                  {axial_frequencies().size(0), heads_, pairs()},
                                                  rotated});
    }
  }

  std::map<int64_t, at::Tensor> precompute(const Tokens& tokens) const override {
    const int64_t count =
        std::ssize(frequencies_) * tokens.only_new(tokens.positions()).numel() * heads_ * pairs();
    if (count == 0 || count > kMostAnglesAtOnce) return {};
    std::vector<at::Tensor> each;
    each.reserve(frequencies_.size());
    for (const auto& [layer, frequencies] : frequencies_) each.push_back(frequencies->use());
    each = angles_of(at::stack(each), tokens).unbind();
    std::map<int64_t, at::Tensor> by_layer;
    for (const auto& [layer, frequencies] : frequencies_)
      by_layer.emplace(layer, each[by_layer.size()]);
    return by_layer;
  }

  bool reads_input() const override { return false; }

 private:
  at::Tensor angles(const Site& site) const override {
    const auto& precomputed = site.pass.precomputed[site.layer];
    if (const auto own = precomputed.find(this); own != precomputed.end()) return own->second;
    return angles_of(frequencies_.at(site.layer)->use(), site.pass.tokens);
  }

  int64_t heads_;
  std::map<int64_t, const Parameter*> frequencies_;
};

const EncodingRegistration<RopeMixed> registration(
    "rope_mixed", "RoPE with trained frequencies that mix columns and rows");

}  // namespace
}  // namespace phasor
