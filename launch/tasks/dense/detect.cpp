// `task = "detect"`: a box and a class for each object.
#include "launch/tasks/dense/scorers.h"
#include "launch/trainer/config/run_config.h"

namespace phasor {
namespace {

constexpr std::array<const char*, 3> kBoxTerms{"focal", "l1", "giou"};

struct DetectSettings final : DenseSettings {
  explicit DetectSettings(const std::string& preset) : DenseSettings(preset, /*detects=*/true) {
    head = "dino";
  }

  DinoOptions dino;
  int64_t detections = 300;

  void declare(Keys& keys) override {
    keys.add("model.head", head, "Detection head").one_of({"dino"});
    DenseSettings::declare(keys);
    keys.add("eval.detections", detections, "Most detections kept per image, by score")
        .scores()
        .between(1, 1000);
    dino.declare(keys);
  }

  void check(const RunConfig& config) const override {
    DenseSettings::check(config);
    dino.check(config.config);
  }

  std::unique_ptr<DenseModel> make_model(const RunConfig& config,
                                         const ClassMap& classes) const override;

  std::string table(const Json& result, bool in_detail) const override {
    return scores_table(result,
                        {{"AP", "ap"},
                         {"AP50", "ap50"},
                         {"AP75", "ap75"},
                         {"small", "ap_small"},
                         {"medium", "ap_medium"},
                         {"large", "ap_large"}},
                        in_detail);
  }
};

class DetectModel final : public DenseModel {
 public:
  DetectModel(const RunConfig& config, const DetectSettings& settings, const ClassMap& classes)
      : DenseModel(config, classes),
        settings_(settings),
        head_(parameters(), widths(), classes.count(), settings.dino) {
    count_head_by(std::bind_front(&Dino::rows_of, &head_));
  }

  std::unique_ptr<Objective> objective() const override {
    std::vector<LossTerm> terms;
    for (const std::string name : kBoxTerms)
      terms.insert(terms.end(), {{name, "objects"}, {"denoising_" + name, "objects"}});
    return std::make_unique<ObjectiveOf>(
        with_encoding_terms(terms), [this](const Batch& batch, Collective* /*ranks*/, Loss& loss) {
          trunk().forget_sizes();
          // A backbone sees its padding. So that this does not depend on an image's neighbours in
          // the batch, only those that need the same size run together.
          std::map<Extent, std::vector<int64_t>> groups;
          for (int64_t sample = 0; sample < batch.size(); ++sample)
            groups[padded(size_of(batch, sample))].push_back(sample);
          for (const auto& [size, samples] : groups) add_losses(batch, size, samples, loss);
        });
  }

 private:
  static Extent size_of(const Batch& batch, int64_t sample) {
    const auto sizes = batch.host.at("sizes").accessor<int64_t, 2>();
    return {sizes[sample][0], sizes[sample][1]};
  }

  void add_losses(const Batch& batch, Extent size, const std::vector<int64_t>& samples,
                  Loss& loss) const {
    const std::vector<Objects> all = objects_in(batch);
    const RandomKey key = RandomKey(config_.task.seed).with("denoising");
    Dino::Input input{.padded = size,
                      .activation_checkpointing = config_.parallel.activation_checkpointing};
    std::vector<Objects> objects;
    TensorList pixels;
    TensorList positions;
    for (const int64_t sample : samples) {
      objects.push_back(all[sample]);
      pixels.push_back(
          batch.tensors.at("pixels")[sample].slice(0, 0, size.rows).slice(1, 0, size.columns));
      positions.push_back(batch.positions[sample]);
      input.sizes.push_back(size_of(batch, sample));
      input.objects.push_back(all[sample].count());
      input.noised.push_back(noised(all[sample], classes().count(), settings_.dino.denoising,
                                    key.with(batch.host.at("positions")[sample].item<int64_t>())));
    }
    PassExtras extras;
    input.maps = maps_of(at::stack(pixels), training_mode(at::stack(positions)), extras);
    const auto [found, denoised] = head_.predict(input);
    const at::Tensor noise = denoising_losses(denoised, objects, input.noised);
    const at::Tensor matched = matched_losses(found, objects);
    for (int64_t term = 0; term < std::ssize(kBoxTerms); ++term) {
      const std::string name = kBoxTerms.at(term);
      loss.add(name, matched[term]);
      loss.add("denoising_" + name, noise[term]);
    }
    for (const auto& [term, sum] : extras.losses) loss.add(term, sum);
  }

  Json score(const DenseEvalLoop& loop) const override {
    return DetectScorer{*this, head_, loop.eval_set.data, settings_.detections}(loop);
  }

  const DetectSettings& settings_;
  Dino head_;
};

std::unique_ptr<DenseModel> DetectSettings::make_model(const RunConfig& config,
                                                       const ClassMap& classes) const {
  return std::make_unique<DetectModel>(config, *this, classes);
}

std::string detect_summary(const Json& result) {
  return fmt::format("eval loss {:.4f}, AP {:.2f}", number_in(result, "loss"),
                     number_in(result, "ap"));
}

std::unique_ptr<TaskSettings> make_detect_settings(const std::string& preset) {
  return std::make_unique<DetectSettings>(preset);
}

const TaskRegistration detection("detect", {vision_presets,
                                            make_detect_settings,
                                            "data.image_size",
                                            "eval.resolutions",
                                            "resolution",
                                            {"ap", "images", [](double ap) { return 100 - ap; },
                                             detect_summary},
                                            inherit_dense_settings});

}  // namespace
}  // namespace phasor
