#include "models/layers/convolution.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tensors.h"

namespace phasor::test {

TEST_CASE("strips of a resized map are those of PyTorch's whole one", "[dense]") {
  const at::Tensor map = noise({1, 7, 9, 3});
  const Extent size = GENERATE(Extent{23, 10}, Extent{4, 30}, Extent{7, 9});
  const at::Tensor whole =
      at::upsample_bilinear2d(exact(map).permute({0, 3, 1, 2}), {size.rows, size.columns},
                              /*align_corners=*/false)
          .permute({0, 2, 3, 1});
  for (int64_t top = 0; top < size.rows; top += 3) {
    const int64_t count = std::min<int64_t>(3, size.rows - top);
    CHECK(gap(resized_rows(map, size, top, count), whole.narrow(1, top, count)) < 1e-5);
  }
}

}  // namespace phasor::test
