#include <ATen/ATen.h>
#include <fmt/format.h>

#include "platform/check/trial.h"
#include "platform/ops/column_sums/column_sums.h"
#include "platform/ops/cross_entropy/cross_entropy.h"
#include "platform/ops/deformable/deformable.h"
#include "platform/ops/dropout/dropout.h"
#include "platform/ops/embedding/embedding.h"
#include "platform/ops/gelu/gelu.h"
#include "platform/ops/linear/linear.h"
#include "platform/ops/linear/matmul.h"
#include "platform/ops/norm/norm.h"
#include "platform/ops/patches/patches.h"
#include "platform/ops/phases/phases.h"
#include "platform/ops/swiglu/swiglu.h"
#include "platform/optim/update/update.h"
#include "platform/parameters/fixed_point/fixed_point.h"

namespace phasor::ops {
namespace {

Case embedding_case() {
  return {Op::Embedding, "50x24", {{"table", {50, 24}}}, [](Trial& trial) {
            return TensorList{embedding(trial.integers({3, 40}, 0, 50), trial.parameter(0))};
          }};
}

Case linear_case(int64_t in, int64_t out) {
  return {Op::Linear,
          fmt::format("{}x{}", out, in),
          {{"weight", {out, in}}, {"bias", {out}}},
          [=](Trial& trial) {
            const at::Tensor input = trial.activations({2, 24, in});
            return TensorList{linear(input, trial.parameter(0), &trial.parameter(1))};
          }};
}

Case matmul_case(int64_t rows, int64_t columns, int64_t depth) {
  return {
      Op::Matmul,
      fmt::format("{}x{} by {}x{}", rows, depth, depth, columns),
      {},
      [=](Trial& trial) {
        TensorList results;
        for (const at::Tensor& left :
             {trial.noise({rows, depth}), trial.noise({depth, rows}).t()}) {
          results.push_back(
              ops::matmul(left, trial.noise({columns, depth}).t(), trial.noise({columns})));
          add_matmul(results.emplace_back(trial.noise({rows, columns})), left,
                     trial.noise({depth, columns}));
          add_matmul(results.emplace_back(at::full_like(results[0], NAN)),
                     left.to(trial.precision()),
                     trial.noise({depth, columns}).to(trial.precision()), /*overwrite=*/true);
          for (const at::Tensor& right :
               {trial.noise({depth, columns}), trial.noise({columns, depth}).t()}) {
            results.push_back(ops::matmul(left.to(trial.precision()), right.to(trial.precision()),
                                          trial.noise({columns}).to(trial.precision())));
          }
        }
        return results;
      }};
}

Case precise_linear_case() {
  return {Op::Linear,
          "12x64 in fp32",
          {{.name = "weight", .shape = {12, 64}, .fp32 = true}},
          [](Trial& trial) {
            return TensorList{precise_linear(trial.activations({2, 24, 64}), trial.parameter(0))};
          }};
}

Case column_sums_case(int64_t rows, int64_t width) {
  return {Op::ColumnSums, fmt::format("{}x{}", rows, width), {}, [=](Trial& trial) {
            const at::Tensor sum = trial.noise({width});
            add_column_sums(sum, trial.noise({rows, 2, width}).to(trial.precision()).select(1, 1));
            return TensorList{sum};
          }};
}

Case norm_case(int64_t rows, int64_t width, bool has_branch) {
  return {Op::Norm,
          fmt::format("{}x{}{}", rows, width, has_branch ? " with a branch" : ""),
          {{.name = "weight", .shape = {width}, .fp32 = true},
           {.name = "bias", .shape = {width}, .fp32 = true}},
          [=](Trial& trial) {
            const at::Tensor stream = trial.input(trial.noise({rows, width}) + 3);
            const at::Tensor branch = has_branch ? trial.activations({rows, width}) : at::Tensor();
            const Normalised out = add_norm(stream, branch, trial.parameter(0), &trial.parameter(1),
                                            1e-5, trial.precision());
            return has_branch ? TensorList{out.stream, out.output} : TensorList{out.output};
          }};
}

Case rms_norm_case(int64_t rows, int64_t width) {
  return {Op::Norm,
          fmt::format("{}x{}, RMS", rows, width),
          {{.name = "weight", .shape = {width}, .fp32 = true}},
          [=](Trial& trial) {
            const at::Tensor stream = trial.input(trial.noise({rows, width}) + 3);
            const Normalised out = add_norm(stream, trial.activations({rows, width}),
                                            trial.parameter(0), nullptr, 1e-6, trial.precision());
            return TensorList{out.stream, out.output};
          }};
}

Case scaled_norm_case(bool has_gain, bool drops) {
  std::vector<ParameterSpec> specs{{.name = "weight", .shape = {72}, .fp32 = true},
                                   {.name = "bias", .shape = {72}, .fp32 = true}};
  if (has_gain) specs.push_back({.name = "gain", .shape = {72}, .fp32 = true});
  return {Op::Norm,
          fmt::format("5x230x72{}{}", has_gain ? " with a gain" : "",
                      drops ? " with a factor per sample" : ""),
          specs, [=](Trial& trial) {
            const at::Tensor stream = trial.input(trial.noise({5, 230, 72}));
            const at::Tensor branch = trial.activations({5, 230, 72});
            const BranchOptions scale{has_gain ? &trial.parameter(2) : nullptr,
                                      drops ? trial.noise({5}).relu() : at::Tensor()};
            const Normalised out = add_norm(stream, branch, trial.parameter(0), &trial.parameter(1),
                                            1e-6, trial.precision(), scale);
            return TensorList{out.stream, out.output};
          }};
}

/// `tokens` in a random order, among so many places.
TokenOrder shuffled_order(Trial& trial, int64_t tokens, int64_t places) {
  if (places == 0) return {};
  const at::Tensor keys = trial.noise({places});
  return token_order(keys.cpu().argsort().clamp_max(tokens), tokens, keys.device());
}

/// A projection, and the norm that adds it. With `places`, the branch and the output are reordered.
Case projected_norm_case(int64_t tokens, int64_t places, int64_t width, bool is_scaled) {
  std::vector<ParameterSpec> specs{{.name = "weight", .shape = {width}, .fp32 = true},
                                   {.name = "bias", .shape = {width}, .fp32 = true},
                                   {"projection", {width, 8}},
                                   {"projection's bias", {width}}};
  if (is_scaled) specs.push_back({.name = "gain", .shape = {width}, .fp32 = true});
  return {Op::Norm,
          fmt::format("3x{}x{} after a projection{}{}", tokens, width, is_scaled ? ", scaled" : "",
                      places > 0 ? fmt::format(", in {} places", places) : ""),
          specs, [=](Trial& trial) {
            const at::Tensor stream = trial.input(trial.noise({3, tokens, width}));
            const BranchOptions options{is_scaled ? &trial.parameter(4) : nullptr,
                                        is_scaled ? trial.noise({3}).abs() : at::Tensor(),
                                        &trial.parameter(3), shuffled_order(trial, tokens, places)};
            const at::Tensor branch =
                linear(trial.activations({3, std::max(tokens, places), 8}), trial.parameter(2),
                       options.bias, BiasGradient::Deferred);
            const Normalised out =
                add_norm(stream, branch, trial.parameter(0), &trial.parameter(1), 1e-5,
                         trial.precision(), options, shuffled_order(trial, tokens, places));
            return TensorList{out.stream, out.output};
          }};
}

Case gelu_case(int64_t rows, int64_t width, GeluForm form) {
  return {Op::Gelu,
          fmt::format("{}x{}{}", rows, width,
                      form == GeluForm::Exact   ? ", exact"
                      : form == GeluForm::Quick ? ", quick"
                                                : ""),
          {{"bias", {width}}},
          [=](Trial& trial) {
            return TensorList{
                bias_gelu(trial.activations({rows, width}) * 4, trial.parameter(0), form)};
          }};
}

Case swiglu_case(int64_t rows, int64_t width) {
  return {Op::SwiGlu, fmt::format("{}x{}", rows, width), {}, [=](Trial& trial) {
            return TensorList{swiglu(trial.activations({rows, 2 * width}) * 4)};
          }};
}

Case dropout_case(int64_t per_sample) {
  return {Op::Dropout, fmt::format("3x{}", per_sample), {}, [=](Trial& trial) {
            const at::Tensor input = trial.activations({3, per_sample});
            return TensorList{dropout(input, 0.3, RandomKey(7), trial.integers({3}, 0, 1L << 40))};
          }};
}

Case phases_case(int64_t tokens, int64_t pairs, bool padded) {
  return {Op::Phases,
          fmt::format("{}x{}{}", tokens, pairs, padded ? " padded" : ""),
          {},
          [=](Trial& trial) {
            const at::Tensor ratios =
                trial.input((trial.noise({2, tokens, 3}) + 2).sigmoid().to(at::kDouble));
            const at::Tensor counted = padded ? trial.noise({2, tokens}) > -1 : at::Tensor();
            return TensorList{power_phases(ratios, counted, pairs)};
          }};
}

Case cross_entropy_case(int64_t classes, int64_t multiple) {
  return {Op::CrossEntropy,
          fmt::format("{} classes in rows of {}", classes, round_up(classes, multiple)),
          {{.name = "weight", .shape = {classes, 16}, .row_multiple = multiple}},
          [=](Trial& trial) {
            const at::Tensor input = trial.noise({2, 11, 16}).to(trial.precision());
            const at::Tensor targets = trial.integers({2, 11}, 0, classes);
            targets.select(1, 3).fill_(-1);
            const CrossEntropy out =
                linear_cross_entropy(input, trial.parameter(0), targets, 0.7, 32 * classes);
            return TensorList{out.losses, out.input_gradient};
          }};
}

Case update_case(Op op, bool has_ema) {
  return {op, has_ema ? "1216 with an EMA" : "1216", {}, [=](Trial& trial) {
            const at::Tensor master = trial.noise({1216});
            const UpdateSlices slices{master,
                                      trial.noise({1216}),
                                      trial.noise({1216}),
                                      trial.noise({1216}).square() + 0.1,
                                      master.to(trial.precision()),
                                      0.3 * trial.noise({19}).relu(),
                                      trial.noise({19}).abs(),
                                      has_ema ? trial.noise({1216}) : at::Tensor()};
            const UpdateStep step{
                3, 0.5, 0.9, 0.95, 1e-2, 0.7, at::full({}, 0.6, master.options()), 0.2};
            TensorList results{master, slices.gradient, slices.mean, slices.variance,
                               slices.compute};
            if (has_ema) results.push_back(slices.ema);
            if (op == Op::Lamb) results.push_back(lamb_direction(slices, step));
            if (op == Op::Muon) muon_direction(slices, step);
            (op == Op::Lamb ? lamb_advance : op == Op::Muon ? muon_advance : adamw)(slices, step);
            return results;
          }};
}

Case patches_case(int64_t patch, bool augmented) {
  return {Op::Patches,
          fmt::format("18x32 by {}{}", patch, augmented ? ", erased and mixed" : ""),
          {},
          [=](Trial& trial) {
            PixelBatch batch{trial.integers({4, 18, 32, 3}, 0, 256).to(at::kByte)};
            const auto boxes = [&](int64_t count) {
              return at::cat({trial.integers({count, 2}, 0, 9), trial.integers({count, 2}, 9, 19),
                              trial.integers({count, 1}, 0, 4)},
                             1);
            };
            if (augmented)
              batch = {batch.pixels, boxes(4), boxes(3), (trial.noise({3}) + 0.5).clamp(0.2, 1)};
            return TensorList{patches(batch, {{0.4, 0.5, 0.6}, {0.2, 0.3, 0.25}}, patch,
                                      trial.precision(), RandomKey(3))};
          }};
}

/// The remainders make the harness see the last bits.
Case fixed_point_case(double size) {
  return {Op::FixedPoint, fmt::format("5000 of size {}", size), {}, [=](Trial& trial) {
            const at::Tensor sums = trial.integers({5000}, -1000, 1000);
            const at::Tensor overflow = at::zeros({1}, sums.options());
            add_fixed(sums, trial.noise({5000}) * size, 16, overflow);
            const at::Tensor written = sums.clone();
            add_fixed(written, trial.noise({5000}) * size, 16, overflow, /*overwrite=*/true);
            return TensorList{sums, sums.remainder(1024), written.remainder(1024), overflow};
          }};
}

/// Many points lie on or beyond an edge. None lies within rounding of a cell's centre, where the
/// gradient jumps.
Case deformable_case(int64_t head_dim, int64_t anchor_rows, bool repeatable) {
  return {
      Op::Deformable,
      fmt::format("heads of {}{}", head_dim, repeatable ? ", repeatable" : ""),
      {},
      [=](Trial& trial) {
        const at::Tensor value = trial.activations({2, 45, 3, head_dim});
        const at::Tensor sampling =
            trial.input((trial.integers({2, 11, 3, 3, 3, 3}, -16, 16) / 8).to(trial.precision()));
        const at::Tensor anchors =
            at::cat({(trial.integers({anchor_rows, 11, 3, 2}, 0, 32) + 0.3) / 8,
                     trial.integers({anchor_rows, 11, 3, 2}, 1, 3)},
                    3);
        at::Context& context = at::globalContext();
        const bool before = context.deterministicAlgorithms();
        context.setDeterministicAlgorithms(repeatable, /*warn_only=*/false);
        TensorList output{deformable_attention(value, {{5, 7}, {3, 3}, {1, 1}}, sampling, anchors)};
        context.setDeterministicAlgorithms(before, /*warn_only=*/false);
        return output;
      }};
}

}  // namespace

std::vector<Case> all_cases() {
  std::vector<Case> cases{embedding_case(),
                          linear_case(64, 96),
                          linear_case(7, 5),
                          precise_linear_case(),
                          matmul_case(101, 531, 261),
                          matmul_case(15, 48, 3),
                          matmul_case(7, 29, 37),
                          matmul_case(1100, 17, 531),
                          column_sums_case(1100, 72),
                          column_sums_case(70, 13),
                          column_sums_case(17000, 24),
                          column_sums_case(130, 128),
                          norm_case(1100, 72, true),
                          norm_case(9, 768, false),
                          norm_case(5, 30, true),
                          rms_norm_case(1100, 72),
                          rms_norm_case(3, 3584),
                          scaled_norm_case(true, true),
                          scaled_norm_case(true, false),
                          scaled_norm_case(false, true),
                          projected_norm_case(23, 0, 96, false),
                          projected_norm_case(23, 0, 768, true),
                          projected_norm_case(35, 35, 192, false),
                          projected_norm_case(35, 48, 96, true),
                          projected_norm_case(5, 9, 384, false),
                          gelu_case(1100, 40, GeluForm::Tanh),
                          gelu_case(1100, 40, GeluForm::Exact),
                          gelu_case(7, 131, GeluForm::Exact),
                          gelu_case(70, 40, GeluForm::Quick),
                          gelu_case(7, 131, GeluForm::Quick),
                          gelu_case(7, 1283, GeluForm::Tanh),
                          gelu_case(37, 384, GeluForm::Exact),
                          gelu_case(5, 1024, GeluForm::Tanh),
                          swiglu_case(300, 40),
                          swiglu_case(7, 131),
                          dropout_case(2048),
                          dropout_case(261),
                          phases_case(300, 32, false),
                          phases_case(5, 41, true),
                          cross_entropy_case(50257, 128),
                          cross_entropy_case(257, 128),
                          cross_entropy_case(37, 1),
                          update_case(Op::AdamW, false),
                          update_case(Op::AdamW, true),
                          update_case(Op::Lamb, true),
                          update_case(Op::Muon, true),
                          patches_case(4, true),
                          patches_case(7, false),
                          fixed_point_case(1e-9),
                          fixed_point_case(1e3),
                          deformable_case(32, 2, false),
                          deformable_case(8, 1, true),
                          deformable_case(43, 2, false)};
  std::ranges::move(head_cases(), std::back_inserter(cases));
  std::ranges::move(attention_cases(), std::back_inserter(cases));
  return cases;
}

}  // namespace phasor::ops
