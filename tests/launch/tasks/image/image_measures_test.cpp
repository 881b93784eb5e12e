#include <catch2/catch_test_macros.hpp>
#include <numbers>

#include "launch/tasks/image/image_evaluator.h"
#include "launch/trainer/encoding_record.h"
#include "platform/attention/grid.h"
#include "tests/support/tensors.h"

namespace phasor::test {

TEST_CASE("even attention has the grid's mean distance and the largest entropy", "[images]") {
  const Tokens tokens(image_layout({2, 2}, true), at::kCPU);
  const at::Tensor wave =
      (at::arange(32, at::kFloat) * (2 * std::numbers::pi / 16)).sin().expand({1, 5, 3, 32});
  const at::Tensor zigzag = at::pow(-1, at::arange(32)).expand({1, 5, 3, 32});
  const at::Tensor found = measure_attention(tokens, {wave, zigzag}, at::full({1, 3, 5, 5}, 0.2));
  CHECK(gap(found, at::tensor({(2 + std::numbers::sqrt2) / 4, std::log(5),
                               std::cos(2 * std::numbers::pi / 16), -1.0})) < 1e-6);
}

TEST_CASE("a point is rebuilt as the inverse Fourier transform of the kept frequencies",
          "[images]") {
  const at::Tensor spectrum = at::zeros({9, 9}, at::kDouble);
  const std::vector<std::array<int64_t, 2>> kept{{1, 0}, {2, 3}, {7, 1}};
  TensorList frequencies;
  for (const auto& [column, row] : kept) {
    spectrum[row][column] = 81.0 / 3;
    frequencies.push_back(at::tensor({column, row}).to(at::kDouble) * (2 * std::numbers::pi / 9));
  }
  CHECK(gap(reconstruct_point(at::stack(frequencies), 4),
            at::fft_fftshift(at::real(at::fft_ifft2(spectrum)))) < 1e-12);
}

TEST_CASE("a mix is shared out by cross-entropy, and counts twice in full in the binary loss",
          "[images]") {
  const at::Tensor logits = noise({2, 4});
  const Batch batch{{{"labels", at::tensor({0L, 3L})},
                     {"partner_labels", at::tensor({2L, 1L})},
                     {"weights", at::tensor({0.25F, 1.0F})}}};
  const auto plain = [&](const char* name) {
    return at::cross_entropy_loss(logits, batch.tensors.at(name), {}, at::Reduction::None, -100,
                                  0.1);
  };
  CHECK(gap(image_losses(logits, batch, {.smoothing = 0.1}),
            at::lerp(plain("partner_labels"), plain("labels"), batch.tensors.at("weights"))) <
        1e-6);
  const at::Tensor present =
      at::tensor({1.0F, 0.0F, 1.0F, 0.0F, 0.0F, 0.0F, 0.0F, 1.0F}).view({2, 4});
  CHECK(gap(image_losses(logits, batch, {"binary"}),
            at::binary_cross_entropy_with_logits(logits, present, {}, {}, at::Reduction::None)
                .mean(1)) < 1e-6);
}

}  // namespace phasor::test
