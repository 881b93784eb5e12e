#include "platform/attention/tokens.h"
#include "tests/support/refusal.h"
#include "tests/support/tensors.h"

namespace phasor::test {

TEST_CASE("a layout gives each token its position and coordinates", "[layout]") {
  const Tokens tokens(parse_layout("class, text:2,pad:1,VIDEO:2x2x3"), at::kCPU);
  CHECK(tokens.layout().tokens() == 16);
  CHECK(gap(tokens.positions()[0].slice(0, 4), at::arange(2, 14)) == 0);
  CHECK(gap(tokens.coordinates()[0].slice(0, 4),
            at::cartesian_prod({at::arange(2), at::arange(2), at::arange(3)})) == 0);
}

TEST_CASE("tokens of a grid see their own window, shifted or not", "[layout]") {
  for (const int64_t shift : {0, 1}) {
    Layout layout = parse_layout("image:4x6");
    layout.window = Window{2, 3, shift};
    const at::Tensor visible = Tokens(layout, at::kCPU).visibility(false)[0][0];
    const auto tile = [&](int64_t token) {
      return std::pair(((token / 6) + 2 - shift) / 2, ((token % 6) + 3 - shift) / 3);
    };
    for (int64_t query = 0; query < 24; ++query) {
      for (int64_t key = 0; key < 24; ++key) {
        REQUIRE(visible[query][key].item<bool>() == (tile(query) == tile(key)));
      }
    }
  }
}

TEST_CASE("a layout that is malformed or huge is refused", "[layout]") {
  for (const char* text : {"", "text", "text:0", "text:-1", "image:3", "text:2,", "sound:4",
                           "text:2.5", "video:1048576x1048576x1048576"}) {
    REQUIRE_REFUSED(parse_layout(text), "layout");
  }
}

}  // namespace phasor::test
