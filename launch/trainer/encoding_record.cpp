#include "launch/trainer/encoding_record.h"

#include "encodings/core/probe.h"
#include "platform/attention/grid.h"
#include "platform/core/json.h"
#include "platform/parameters/backward.h"

namespace phasor {
namespace {

constexpr int64_t kScoredTokens = 48;
constexpr int64_t kScoredSide = 7;
constexpr int64_t kPointReach = 16;

Json rounded_rows(const at::Tensor& matrix) {
  const at::Tensor values = (matrix.to(at::kDouble).round(4) + 0.0).contiguous();
  Json rows = Json::array();
  for (const at::Tensor& row : values.unbind())
    rows.push_back(std::vector(row.data_ptr<double>(), row.data_ptr<double>() + row.numel()));
  return rows;
}

void add_frequencies(Json& record, const Model& model) {
  TensorList all;
  Json by_layer = Json::array();
  for (int64_t layer = 0; layer < model.shape().layers; ++layer) {
    const at::Tensor own = probe_frequencies(model.encoding(layer), model.shape(layer), layer,
                                             model.parameters().device());
    by_layer.push_back(own.defined() ? rounded_rows(own) : Json::array());
    if (own.defined()) all.push_back(own);
  }
  if (all.empty()) return;
  record["frequencies"] = by_layer;
  record["point"] = rounded_rows(reconstruct_point(at::cat(all), kPointReach));
}

}  // namespace

at::Tensor reconstruct_point(const at::Tensor& frequencies, int64_t reach) {
  const at::Tensor offsets = at::arange(-reach, reach + 1, at::kDouble).unsqueeze(1);
  const at::Tensor across = offsets * frequencies.select(1, 0);
  const at::Tensor down = offsets * frequencies.select(1, 1);
  return (down.cos().mm(across.cos().t()) - down.sin().mm(across.sin().t())) / frequencies.size(0);
}

void record_encoding(const fs::path& run, const Model& model) {
  const std::optional<Extent> grid = attention_grid(model.shape().layout);
  const Layout layout =
      grid ? image_layout({std::min(kScoredSide, grid->rows), std::min(kScoredSide, grid->columns)})
      : is_mixed(model.shape().layout)
          ? parse_layout("text:4,video:3x3x4,text:8")
          : Layout::text(std::min(kScoredTokens, model.shape().layout.tokens()));
  if (model.encoding().refuses(layout)) return;
  Json record{{"scores",
               probe_scores(model.encoding(), model.shape(), layout, model.parameters().device())}};
  if (grid) add_frequencies(record, model);
  write_file_atomically(run / "scores.json", dump_json(record) + "\n");
}

}  // namespace phasor
