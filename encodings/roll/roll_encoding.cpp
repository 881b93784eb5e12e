#include "encodings/roll/roll_encoding.h"

#include <numbers>

#include "encodings/core/images.h"
#include "platform/config/config.h"
#include "platform/core/log.h"
#include "platform/parameters/backward.h"

namespace phasor {
namespace {

constexpr const char* kSmoothness = "smoothness";

}  // namespace

void RollOptions::declare(Keys& keys) {
  keys.add("smoothness", smoothness,
           "The weight in the loss of the mean squared step between neighbouring channels")
      .at_least(0);
}

RollEncoding::RollEncoding(const RollOptions& options, const EncodingSetup& setup,
                           double wavelength)
    : rings_(setup.shape.layout.has(TokenKind::Image) ? 2 : 1),
      ring_size_(setup.shape.head_dim / rings_),
      wavelength_(wavelength),
      smoothness_per_layer_(options.smoothness /
                            static_cast<double>(std::max<size_t>(1, setup.layers.size()))) {
  if (setup.shape.head_dim % rings_ != 0 || ring_size_ < 3) {
    setup.config.refuse("encoding.name",
                        fmt::format("needs heads of {} channels, not {}",
                                    rings_ == 1 ? "at least 3" : "an even number of at least 6",
                                    setup.shape.head_dim));
  }
  warn_of_repeats(setup.shape.layout);
}

std::optional<std::string> RollEncoding::refuses(const Layout& layout) const {
  return rings_ == 1 ? refuse_unless_text("RollPE for text", layout)
                     : refuse_unless_image("RollPE for images", layout);
}

void RollEncoding::warn_of_repeats(const Layout& layout) const {
  const std::optional<Extent> grid = attention_grid(layout);
  const int64_t longest = grid ? std::max(grid->rows, grid->columns) : layout.longest_sample();
  const double period = wavelength_ * static_cast<double>(ring_size_);
  if (warned_ || static_cast<double>(longest) <= period) return;
  log::warn("to RollPE, positions {} apart look the same, and an axis here has {}", period,
            longest);
  warned_ = true;
}

std::vector<std::string> RollEncoding::loss_terms() const {
  return smoothness_per_layer_ > 0 ? std::vector<std::string>{kSmoothness}
                                   : std::vector<std::string>{};
}

QueryKey RollEncoding::transform(const QueryKey& projected, const Site& site) const {
  const Tokens& tokens = site.pass.tokens;
  warn_of_repeats(tokens.layout());
  if (smoothness_per_layer_ > 0) {
    const at::Tensor both = at::cat({projected.query, projected.key}, 2)
                                .to(at::kFloat)
                                .unflatten(3, {rings_, ring_size_});
    const at::Tensor steps = (both - both.roll(1, 4)).square().mean({2, 3, 4});
    const at::Tensor counted = steps.masked_fill(tokens.only_new(tokens.is(TokenKind::Padding)), 0);
    site.pass.add_loss(kSmoothness, counted.sum() * smoothness_per_layer_);
  }
  return encode(projected, site);
}

at::Tensor RollEncoding::frequencies(const Site& site) const {
  const at::Tensor own =
      at::arange(1, (ring_size_ + 1) / 2, site.input.options().dtype(at::kFloat)) *
      (2 * std::numbers::pi / (wavelength_ * static_cast<double>(ring_size_)));
  return at::block_diag({own.unsqueeze(1), own.unsqueeze(1)});
}

at::Tensor RollEncoding::places(const Tokens& tokens) const {
  return tokens.only_new(rings_ == 1 ? tokens.positions().unsqueeze(2)
                                     : tokens.coordinates().slice(2, 1).flip(2));
}

QueryKey RollEncoding::rolled(const QueryKey& input, const Tokens& tokens, int64_t times) const {
  const at::Tensor shifts = places(tokens).unsqueeze(3) * times;
  const at::Tensor channels =
      at::arange(rings_ * ring_size_, shifts.options()).view({rings_, ring_size_});
  const auto sources = [&](const at::Tensor& shift) {  // [rows, tokens, 1, head_dim]
    return ((channels - shift).remainder(ring_size_) + channels.slice(1, 0, 1))
        .flatten(2)
        .unsqueeze(2);
  };
  const at::Tensor there = sources(shifts);
  const at::Tensor back = sources(-shifts);
  // Autograd would scatter and add, where the inverse gather does.
  const auto roll = [&](const at::Tensor& heads) {
    return with_backward(
        {heads}, [&] { return Forward{{heads.gather(3, there.expand(heads.sizes()))}, {back}}; },
        [](const TensorList& gradients, const TensorList& saved) {
          return TensorList{gradients[0].gather(3, saved[0].expand(gradients[0].sizes()))};
        })[0];
  };
  return {roll(input.query), roll(input.key)};
}

}  // namespace phasor
