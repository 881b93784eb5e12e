// `task = "segment"`: a class for each pixel.
#include "launch/tasks/dense/scorers.h"
#include "launch/trainer/config/run_config.h"
#include "models/segmentation/mask2former.h"
#include "models/segmentation/upernet.h"

namespace phasor {
namespace {

struct SegmentSettings final : DenseSettings {
  explicit SegmentSettings(const std::string& preset) : DenseSettings(preset, /*detects=*/false) {
    head = "upernet";
  }

  UperNetOptions upernet;
  Mask2FormerOptions mask2former;
  SegmentEvalOptions windows;

  void declare(Keys& keys) override {
    keys.add("model.head", head, "Segmentation head").one_of({"upernet", "mask2former"});
    DenseSettings::declare(keys);
    windows.declare(keys);
    upernet.declare(keys);
    mask2former.declare(keys);
  }

  void check(const RunConfig& config) const override {
    DenseSettings::check(config);
    upernet.check(config.config);
    mask2former.check(config.config);
    constexpr size_t kMostScales = 32;
    if (windows.scales.size() > kMostScales)
      config.config.refuse("eval.scales", fmt::format("has more than {} entries", kMostScales));
    if (windows.stride > 0 && windows.stride < 0.05)
      config.config.refuse("eval.stride", "makes too many windows; expected 0, or 0.05 to 1");
  }

  std::unique_ptr<DenseModel> make_model(const RunConfig& config,
                                         const ClassMap& classes) const override;

  std::string table(const Json& result, bool in_detail) const override {
    return scores_table(result,
                        {{"mIoU", "miou"},
                         {"multi-scale", "miou_multi_scale"},
                         {"mean acc.", "mean_accuracy"},
                         {"pixel acc.", "pixel_accuracy"}},
                        in_detail);
  }
};

class SegmentModel final : public DenseModel {
 public:
  SegmentModel(const RunConfig& config, const SegmentSettings& settings, const ClassMap& classes)
      : DenseModel(config, classes), settings_(settings) {
    ParameterStore& store = parameters();
    if (settings.head == "upernet") {
      head_ = std::make_unique<UperNet>(store, widths(), classes.count(), settings.upernet);
    } else {
      head_ = std::make_unique<Mask2Former>(store, widths(), classes.count(), settings.mask2former);
    }
    count_head_by(std::bind_front(&Segmenter::rows_of, head_.get()));
  }

  std::unique_ptr<Objective> objective() const override {
    return std::make_unique<ObjectiveOf>(with_encoding_terms(head_->loss_terms()),
                                         [this](const Batch& batch, Collective* ranks, Loss& loss) {
                                           trunk().forget_sizes();
                                           const Mode mode = training_mode(batch.positions);
                                           PassExtras extras;
                                           head_->add_losses(
                                               maps_of(batch.tensors.at("pixels"), mode, extras),
                                               batch, mode, ranks, loss);
                                           for (const auto& [term, sum] : extras.losses)
                                             loss.add(term, sum);
                                         });
  }

  bool has_batch_norm() const override {
    return settings_.head == "upernet" && settings_.upernet.norm == "batch";
  }
  bool scores_slowly() const override { return !settings_.windows.scales.empty(); }

 private:
  void complete(Batch& batch) const override {
    head_->prepare(batch, RandomKey(config_.task.seed));
  }
  uint64_t loss_bytes(Extent padded) const override { return head_->loss_bytes(padded); }
  uint64_t scoring_bytes(Extent size, Extent stored, at::ScalarType precision) const override {
    const SegmentEvalOptions& windows = settings_.windows;
    const double scale =
        windows.scales.empty() ? 1 : std::max(1.0, std::ranges::max(windows.scales));
    const Extent whole{std::llround(scale * static_cast<double>(size.rows)),
                       std::llround(scale * static_cast<double>(size.columns))};
    const Extent window = windows.stride == 0 ? whole : trunk().training_size();
    // Each class's score at each pixel: of a window, of the image, and at the size of its mask.
    const uint64_t scores = (window.area() + whole.area() + stored.area()) * classes().count();
    const uint64_t maps = window.area() * head_->scoring_bytes();
    const uint64_t passing = DenseModel::scoring_bytes(window, stored, precision);
    return std::max<uint64_t>(passing, (passing / 2) + maps) + (scores * sizeof(float));
  }
  Json score(const DenseEvalLoop& loop) const override {
    return SegmentScorer{*this, *head_, settings_.windows, classes().count()}(loop);
  }

  const SegmentSettings& settings_;
  std::unique_ptr<Segmenter> head_;
};

std::unique_ptr<DenseModel> SegmentSettings::make_model(const RunConfig& config,
                                                        const ClassMap& classes) const {
  return std::make_unique<SegmentModel>(config, *this, classes);
}

std::string segment_summary(const Json& result) {
  return fmt::format("eval loss {:.4f}, mIoU {:.2f}", number_in(result, "loss"),
                     number_in(result, "miou"));
}

std::unique_ptr<TaskSettings> make_segment_settings(const std::string& preset) {
  return std::make_unique<SegmentSettings>(preset);
}

const TaskRegistration segmentation("segment",
                                    {vision_presets,
                                     make_segment_settings,
                                     "data.image_size",
                                     "eval.resolutions",
                                     "resolution",
                                     {"miou", "images", [](double miou) { return 100 - miou; },
                                      segment_summary},
                                     inherit_dense_settings});

}  // namespace
}  // namespace phasor
