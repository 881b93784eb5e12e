
#include "launch/tasks/image/image_evaluator.h"
#include "launch/tasks/stored_vision.h"
#include "launch/trainer/config/run_config.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

using Keeps = ImageModel::Keeps;

std::unique_ptr<ImageModel> make_classifier(const RunConfig& config, const ClassMap& classes) {
  const auto& own = config.of<ImageSettings>();
  return make_image_model(own.model, classes.count(), own.images.size(), config.encoding,
                          config.config);
}

class ImageTraining final : public TrainingTask {
 public:
  explicit ImageTraining(const RunConfig& config)
      : config_(config),
        own_(config.of<ImageSettings>()),
        data_(std::make_shared<ImageDataset>(config.task.data_path())),
        model_(make_classifier(config, data_->classes())),
        evaluator_(config, *model_, data_, evaluation_split(config, data_->splits())) {
    if (evaluator_.count() == 0 && own_.eval.images > 0)
      log::warn("{} holds no validation or test images, so nothing is evaluated",
                config.task.data_path());
  }

  Model& model() const override { return *model_; }
  TrainingData data() const override {
    const Extent size = own_.images.size();
    return {
        data_->fingerprint(), data_->splits(),
        data_->training_samples(own_.images, own_.augment, config_.task.seed, model_->tokens(size)),
        static_cast<uint64_t>(3 * size.area()), own_.augment.repeats};
  }
  void move_data(const fs::path& copy) override { *data_ = ImageDataset(copy); }
  std::unique_ptr<Objective> objective() const override {
    std::vector<LossTerm> terms{{own_.loss.name, "images"}};
    for (const std::string& name : model_->loss_terms()) terms.push_back({name, "tokens"});
    return std::make_unique<ObjectiveOf>(
        terms, [this](const Batch& batch, Collective*, Loss& loss) { forward(batch, loss); });
  }
  const Evaluator* evaluator() const override {
    return evaluator_.count() > 0 ? &evaluator_ : nullptr;
  }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    return evaluator_.default_micro_batch(hardware);
  }
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch,
                            bool recomputes) const override {
    return micro_batch * model_->activation_bytes(own_.images.size(), hardware.precision,
                                                  recomputes ? Keeps::Inputs : Keeps::Activations);
  }

  Json describe() const override {
    const auto [rows, columns] = own_.images.size();
    return {{"classes", data_->classes().count()},
            {"image_size", {rows, columns}},
            {"eval_images", evaluator_.count()},
            {"unit", "images"},
            {"data", fmt::format("images at {} by {}, {} classes; evaluates on {} images", rows,
                                 columns, data_->classes().count(),
                                 format_count(static_cast<double>(evaluator_.count())))}};
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.files[ClassMap::kFile] = data_->classes().text();
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& theirs) const override {
    check_vision_start(config_.config, theirs, stored.folder);
    const ClassMap before = classes_of(stored);
    const std::string difference = data_->classes().difference_from(before);
    if (difference.empty() && !before.is_none()) return {};
    log::info("the head is reinitialised, since {}",
              before.is_none() ? "the model had no classifier" : "the data has " + difference);
    return {"head.weight", "head.bias"};
  }

 private:
  void forward(const Batch& batch, Loss& loss) const {
    const auto seed = static_cast<uint64_t>(config_.task.seed);
    const at::Tensor patches =
        patches_of(batch, own_.images, own_.model.patch_size, model_->precision(), seed);
    PassExtras extras;
    const at::Tensor logits =
        model_->logits(model_->taken(patches, own_.images.size()),
                       {own_.model.dropout, RandomKey(seed).with("dropout"), batch.positions,
                        config_.parallel.activation_checkpointing},
                       extras);
    loss.add(own_.loss.name, image_losses(logits, batch, own_.loss).sum(at::kDouble));
    for (const auto& [term, sum] : extras.losses) loss.add(term, sum);
  }

  const RunConfig& config_;
  const ImageSettings& own_;
  std::shared_ptr<ImageDataset> data_;
  std::unique_ptr<ImageModel> model_;
  ImageEvaluator evaluator_;
};

}  // namespace

std::unique_ptr<TrainingTask> ImageSettings::open_training(const RunConfig& config) const {
  return std::make_unique<ImageTraining>(config);
}

std::unique_ptr<Model> ImageSettings::declare_model(const RunConfig& config,
                                                    const StoredModel& stored) const {
  return make_classifier(config, classes_of(stored));
}

}  // namespace phasor
