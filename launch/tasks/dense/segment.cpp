// `task = "segment"`: a class for each pixel.
#include "launch/run/run_config.h"
#include "launch/tasks/dense/segment_evaluation.h"
#include "models/dense/mask2former.h"
#include "models/dense/upernet.h"

namespace phasor {
namespace {

struct SegmentSettings final : DenseSettings {
  explicit SegmentSettings(const std::string& preset) : DenseSettings(preset, /*detects=*/false) {
    head = "upernet";
  }

  UperNetOptions upernet;
  Mask2FormerOptions mask2former;
  SegmentEvalOptions windows;

  bool has_batch_norm() const { return head == "upernet" && upernet.norm == "batch"; }

  void declare(Keys& keys) override {
    keys.add("model.head", head, "What turns the backbone's maps into masks")
        .one_of({"upernet", "mask2former"});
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

  std::unique_ptr<Workload> open(const RunConfig& config, const StoredModel* stored) const override;

  std::string table(const Json& result, bool in_detail) const override {
    return scores_table(result,
                        {{"mIoU", "miou"},
                         {"multi-scale", "miou_multi_scale"},
                         {"mean acc.", "mean_accuracy"},
                         {"pixel acc.", "pixel_accuracy"}},
                        in_detail);
  }
};

class SegmentWorkload final : public DenseWorkload {
 public:
  SegmentWorkload(const RunConfig& config, const SegmentSettings& settings,
                  const StoredModel* stored)
      : DenseWorkload(config, settings, stored), settings_(settings) {
    ParameterStore& store = backbone_->parameters();
    if (settings.head == "upernet") {
      head_ =
          std::make_unique<UperNet>(store, backbone_->widths(), classes_.count(), settings.upernet);
    } else {
      head_ = std::make_unique<Mask2Former>(store, backbone_->widths(), classes_.count(),
                                            settings.mask2former);
    }
    backbone_->count_head_by(std::bind_front(&Segmenter::rows_of, head_.get()));
  }

  std::unique_ptr<Task> objective() const override {
    return std::make_unique<TaskOf>(with_encoding_terms(head_->loss_terms()),
                                    [this](const Batch& batch, Collective* ranks, Loss& loss) {
                                      backbone_->trunk().forget_sizes();
                                      const Mode mode = training_mode(batch.positions);
                                      PassExtras extras;
                                      head_->add_losses(
                                          maps_of(batch.tensors.at("pixels"), mode, extras), batch,
                                          mode, ranks, loss);
                                      for (const auto& [term, sum] : extras.losses)
                                        loss.add(term, sum);
                                    });
  }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    return settings_.has_batch_norm() ? config_.train.global_batch
                                      : DenseWorkload::default_micro_batch(hardware);
  }

  void check_division(int64_t micro_batch, int ranks) const override {
    if (!settings_.has_batch_norm()) return;
    const int64_t batch = config_.train.global_batch;
    const auto refuse = [&](const char* key, const std::string& reason) {
      config_.config.refuse(
          key, reason + R"(; or set upernet.norm = "group", which needs no batch statistics)");
    };
    if (config_.parallel.exact)
      refuse("train.exact",
             "cannot hold: UperNet's batch statistics round differently on another number of "
             "ranks. Turn it off");
    if (batch < std::max(2, ranks))
      refuse("train.global_batch",
             fmt::format("is too small for UperNet's batch statistics: they need two images, and "
                         "one on each rank. Raise it to {}",
                         std::max(2, ranks)));
    if (micro_batch * ranks < batch) {
      refuse("train.micro_batch", fmt::format("would take UperNet's batch statistics over {} "
                                              "images and not over all {}. Leave it out, and save "
                                              "memory with more ranks or train.recompute",
                                              micro_batch * ranks, batch));
    }
  }

  bool ends_slowly() const override { return !settings_.windows.scales.empty(); }

  Merit merit() const override {
    return {"miou", "images", [](double miou) { return 100 - miou; },
            [](const Json& result) {
              return fmt::format("held-out loss {:.4f}, mIoU {:.2f}", number_in(result, "loss"),
                                 number_in(result, "miou"));
            }};
  }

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
    const Extent window = windows.stride == 0 ? whole : backbone_->trunk().training_size();
    // Each class's score at each pixel: of a window, of the image, and at the size of its mask.
    const uint64_t scores = (window.area() + whole.area() + stored.area()) * classes_.count();
    const uint64_t maps = window.area() * head_->scoring_bytes();
    const uint64_t passing = DenseWorkload::scoring_bytes(window, stored, precision);
    return std::max<uint64_t>(passing, (passing / 2) + maps) + (scores * sizeof(float));
  }
  Json score(const DenseTour& tour) const override {
    return SegmentEvaluator{*this, *head_, settings_.windows, classes_.count()}(tour);
  }

  const SegmentSettings& settings_;
  std::unique_ptr<Segmenter> head_;
};

std::unique_ptr<Workload> SegmentSettings::open(const RunConfig& config,
                                                const StoredModel* stored) const {
  return std::make_unique<SegmentWorkload>(config, *this, stored);
}

std::unique_ptr<TaskSettings> make_segment_settings(const std::string& preset) {
  return std::make_unique<SegmentSettings>(preset);
}

const TaskRegistration segmentation("segment",
                                    {vision_presets, make_segment_settings, "data.image_size",
                                     "eval.resolutions", "resolution", borrow_dense_settings});

}  // namespace
}  // namespace phasor
