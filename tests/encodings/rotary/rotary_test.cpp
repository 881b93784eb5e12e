#include <numbers>

#include "tests/encodings/plugged.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

using Assignments = std::vector<std::string>;

Plugged rotary(Assignments settings, const Layout& layout = Layout::text(40),
               int64_t head_dim = 16) {
  settings.emplace_back("encoding.name=rotary");
  return {settings, layout, 2, head_dim};
}

}  // namespace

TEST_CASE("rotary reproduces rope bit for bit, also at the start of training", "[encodings]") {
  for (Assignments options : {Assignments{},
                              {"encoding.spectrum=linear", "encoding.base=50"},
                              {"encoding.fraction=0.5", "encoding.pairing=halves"}}) {
    Plugged plain = rotary(options);
    options.emplace_back("encoding.name=rope");
    Plugged rope(options, Layout::text(40));
    options.insert(options.end(),
                   {"encoding.trained=true", "encoding.per_head=true", "encoding.per_layer=true"});
    const at::Tensor query = rope.heads(1);
    CHECK(plain.encode(query).equal(rope.encode(query)));
    CHECK(rotary(options).encode(query, 1).equal(rope.encode(query)));
  }
}

TEST_CASE("rotary rotates by mixes of row and column on a rectangle", "[encodings]") {
  const Layout layout = parse_layout("image:3x5");
  const at::Tensor row = at::arange(15).floor_divide(5).to(at::kDouble).view({1, 15, 1, 1});
  const at::Tensor column = (at::arange(15) % 5).to(at::kDouble).view({1, 15, 1, 1});

  Plugged axial = rotary({"encoding.axes=['column', 'Row']", "encoding.assignment=blocks",
                          "encoding.spectrum_per_axis=true", "encoding.base=100"},
                         layout);
  const at::Tensor thetas = at::pow(100.0, -at::arange(4, at::kDouble) / 4);
  const at::Tensor query = axial.heads(1);
  CHECK(gap(axial.encode(query), rotated(query, at::cat({column * thetas, row * thetas}, 3))) <
        1e-5);

  Plugged mixed = rotary({"encoding.axes=['row - 0.5*column', '-1e-1 * position']",
                          "encoding.spectrum=listed", "encoding.frequencies=[1, 2, 3]"},
                         layout, 6);
  const at::Tensor first = row - (0.5 * column);
  const at::Tensor angles = at::cat({first, -0.2 * ((5 * row) + column), 3 * first}, 3);
  CHECK(gap(mixed.encode(mixed.heads(1)), rotated(mixed.heads(1), angles)) < 1e-5);
}

TEST_CASE("rotary's frequencies may be listed or trained by layer and head", "[encodings]") {
  Plugged own =
      rotary({"encoding.spectrum=listed", "encoding.frequencies=[0.1, 0.2, 0.3, 0.4]",
              "encoding.per_head=true", "encoding.per_layer=true", "encoding.trained=true"},
             Layout::text(9), 2);
  own.parameter("encoding.rotary.log_scales")[1][0].fill_(std::numbers::ln2);
  const at::Tensor angles = rope_angles(9, 1) * at::tensor({0.6, 0.4}).view({2, 1});
  CHECK(gap(own.encode(own.heads(1), 1), rotated(own.heads(1), angles)) < 1e-5);
}

TEST_CASE("rotary refuses options that say nothing, or do not fit", "[encodings]") {
  for (const char* mix : {"rows", "2row", "row+", "", "row*2", "nan*row"}) {
    REQUIRE_REFUSED(rotary({fmt::format("encoding.axes=['{}']", mix)}), "expected position, frame");
  }
  REQUIRE_REFUSED(rotary({"encoding.spectrum=listed", "encoding.frequencies=[1]"}),
                  "has 1 entries; expected 8");
  REQUIRE_REFUSED(rotary({"encoding.frequencies=[1]"}), "has no effect");
  REQUIRE_REFUSED(rotary({"encoding.per_head=true"}), "has no effect");
}

}  // namespace phasor::test
