// Any rotary encoding that is linear in position, described in TOML: pair j rotates by its
// frequency times a mix of the token's position, frame, row and column. Trained frequencies are the
// given ones times exp(s), with s from 0, so that slow and fast ones move alike.

#include <ATen/ATen.h>

#include "encodings/rotary/grid_rotary.h"
#include "encodings/rotary/rotary_encoding.h"
#include "encodings/rotary/spectrum.h"
#include "platform/device/transfer.h"
#include "platform/ops/phases/phases.h"

namespace phasor {
namespace {

class Rotary final : public RotaryEncoding {
 public:
  struct Options {
    RotaryOptions rotary;
    std::string spectrum = "geometric";
    std::vector<double> frequencies;
    std::vector<std::string> axes{"position"};
    std::string assignment = "interleaved";
    bool spectrum_per_axis = false;
    bool trained = false;
    bool per_head = false;
    bool per_layer = false;

    void declare(Keys& keys) {
      rotary.declare(keys);
      keys.at("base").only_if(R"(spectrum = "geometric" or "linear")",
                              [this] { return spectrum != "listed"; });
      keys.add("spectrum", spectrum,
               "Spacing of the frequencies, or listed to give them explicitly")
          .one_of({"geometric", "linear", "listed"})
          .shared_by(kRotaryFamily);
      keys.add("frequencies", frequencies, "Explicit frequencies, in radians per unit of the axis")
          .only_if(R"(spectrum = "listed")", [this] { return spectrum == "listed"; });
      keys.add("axes", axes,
               "Coordinates that pairs rotate by: position, frame, row, column, or weighted sums");
      keys.add("assignment", assignment,
               "Assign pairs to the axes round-robin, or in contiguous blocks")
          .one_of({"interleaved", "blocks"})
          .only_if("several axes", [this] { return axes.size() > 1; });
      keys.add("spectrum_per_axis", spectrum_per_axis,
               "Give each axis the full range of frequencies")
          .only_if("several axes, and a spectrum that is not listed",
                   [this] { return axes.size() > 1 && spectrum != "listed"; });
      keys.add("trained", trained, "Learn the frequencies");
      keys.add("per_head", per_head, "Separate frequencies for each KV head");
      keys.add("per_layer", per_layer, "Separate frequencies for each layer");
    }
  };

  Rotary(const Options& options, const EncodingSetup& setup)
      : RotaryEncoding(options.rotary, setup),
        layers_(options.per_layer ? setup.layers : std::vector<int64_t>{}),
        mixes_(at::empty({4, pairs()}, at::kDouble)) {
    const at::Tensor axis_of_pair = assign_axes(options, setup);
    const std::vector<int64_t> shape{std::max<int64_t>(1, std::ssize(layers_)),
                                     options.per_head ? setup.shape.key_heads : 1, pairs()};
    frequencies_ = options.spectrum == "listed" ? listed(options, shape, setup)
                                                : spaced(options, axis_of_pair);
    if (!options.trained && frequencies_.dim() == 1 && (options.per_head || options.per_layer)) {
      setup.refuse(options.per_head ? "per_head" : "per_layer",
                   "has no effect unless the frequencies are trained, or listed for each");
    }
    frequencies_ = frequencies_.expand(shape);
    if (options.trained) log_scales_ = &setup.add_parameter({"log_scales", shape});
  }

  bool reads_input() const override { return false; }

 private:
  /// Fills `mixes_`, and returns each pair's index in `axes`.
  at::Tensor assign_axes(const Options& options, const EncodingSetup& setup) {
    const int64_t count = std::ssize(options.axes);
    if (count == 0 || count > pairs()) {
      setup.refuse("axes", fmt::format("must have 1 to {} entries, the pairs of a head", pairs()));
    }
    const at::Tensor pair = at::arange(pairs());
    at::Tensor axis_of_pair =
        options.assignment == "blocks" ? (pair * count).floor_divide(pairs()) : pair % count;
    for (int64_t j = 0; j < pairs(); ++j) {
      const std::string& text = options.axes[axis_of_pair[j].item<int64_t>()];
      const auto mix = parse_axis_mix(text);
      if (!mix) {
        setup.refuse("axes", fmt::format("holds \"{}\"; expected position, frame, row, column or a "
                                         "sum such as \"row - 0.5*column\"",
                                         text));
      }
      mixes_.select(1, j).copy_(at::tensor(at::ArrayRef<double>(*mix)));
    }
    return axis_of_pair;
  }

  at::Tensor spaced(const Options& options, const at::Tensor& axis_of_pair) const {
    const Spectrum spectrum{.spectrum = options.spectrum};
    at::Tensor all = spectrum.frequencies(options.rotary.base, pairs());
    for (int64_t axis = 0; options.spectrum_per_axis && axis < std::ssize(options.axes); ++axis) {
      const at::Tensor own = axis_of_pair == axis;
      all.masked_scatter_(own,
                          spectrum.frequencies(options.rotary.base, own.sum().item<int64_t>()));
    }
    return all;
  }

  at::Tensor listed(const Options& options, at::IntArrayRef shape,
                    const EncodingSetup& setup) const {
    at::Tensor values = at::tensor(options.frequencies);
    const int64_t all = shape[0] * shape[1] * shape[2];
    if (values.numel() == pairs()) return values;
    if (values.numel() == all) return values.view(shape);
    setup.refuse(
        "frequencies",
        fmt::format("has {} entries; expected {}, one per pair{}", values.numel(), pairs(),
                    all > pairs() ? fmt::format(", or {} by layer, head and pair", all) : ""));
  }

  at::Tensor angles(const Site& site) const override {
    const Tokens& tokens = site.pass.tokens;
    const auto compute = [&] {
      const at::Tensor drive = tokens.cached(&mixes_, [&] {  // [rows, tokens, 1, pairs]
        return axis_values(tokens).matmul(to_device(mixes_, tokens.device())).unsqueeze(2);
      });
      at::Tensor frequencies =
          tokens.cached(&frequencies_, [&] { return to_device(frequencies_, tokens.device()); });
      if (log_scales_ != nullptr)
        frequencies = frequencies * log_scales_->use().to(at::kDouble).exp();
      return ops::wrap_angles(
          drive * frequencies[std::ranges::find(layers_, site.layer) - layers_.begin()]);
    };
    return log_scales_ == nullptr && layers_.empty() ? tokens.cached(this, compute) : compute();
  }

  std::vector<int64_t> layers_;  // empty if they share their frequencies
  at::Tensor mixes_;             // float64 [4, pairs]
  at::Tensor frequencies_;       // float64 [layers or 1, heads or 1, pairs]
  const Parameter* log_scales_ = nullptr;
};

const EncodingRegistration<Rotary> registration(
    "rotary", "Rotates pairs by any spectrum and mix of axes, fixed or trained");

}  // namespace
}  // namespace phasor
