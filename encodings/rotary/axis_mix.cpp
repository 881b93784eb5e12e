#include <ATen/ATen.h>

#include <algorithm>
#include <charconv>

#include "encodings/rotary/grid_rotary.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr std::array<std::string_view, 4> kAxes{"position", "frame", "row", "column"};

bool take(std::string_view& rest, std::string_view word) {
  if (!rest.starts_with(word)) return false;
  rest.remove_prefix(word.size());
  return true;
}

}  // namespace

std::optional<AxisMix> parse_axis_mix(const std::string& text) {
  std::string compact = to_lower(text);
  std::erase(compact, ' ');
  if (!compact.starts_with('-') && !compact.starts_with('+')) compact.insert(0, 1, '+');
  AxisMix mix{};
  for (std::string_view rest = compact; !rest.empty();) {
    const bool negative = take(rest, "-");
    if (!negative && !take(rest, "+")) return std::nullopt;
    double weight = 1;
    const char* end = std::from_chars(rest.begin(), rest.end(), weight).ptr;
    if (end != rest.begin()) {
      rest.remove_prefix(end - rest.begin());
      if (!take(rest, "*") || !std::isfinite(weight)) return std::nullopt;
    }
    const auto* axis = std::ranges::find_if(kAxes, [&](auto name) { return take(rest, name); });
    if (axis == kAxes.end()) return std::nullopt;
    mix.at(axis - kAxes.begin()) += negative ? -weight : weight;
  }
  return mix;
}

at::Tensor axis_values(const Tokens& tokens) {
  const at::Tensor positions = tokens.positions().unsqueeze(2);
  const at::Tensor grid =
      at::where(tokens.is(TokenKind::Text).unsqueeze(2), positions, tokens.coordinates());
  return tokens.only_new(at::cat({positions, grid}, 2)).to(at::kDouble);
}

}  // namespace phasor
