#include <bit>

#include "launch/tasks/dense/dense_evaluator.h"
#include "launch/tasks/stored_vision.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

class DenseTraining final : public TrainingTask {
 public:
  explicit DenseTraining(const RunConfig& config)
      : config_(config),
        own_(config.of<DenseSettings>()),
        data_(std::make_shared<DenseDataset>(config.task.data_path(), config.task.task)),
        model_(own_.make_model(config, data_->classes())),
        evaluator_(config, *model_, data_, evaluation_split(config, data_->splits())) {
    if (evaluator_.count() == 0 && own_.eval.images > 0)
      log::warn("{} holds no validation or test images, so nothing is evaluated",
                config.task.data_path());
  }

  Model& model() const override { return *model_; }
  TrainingData data() const override {
    const DenseBatchHooks use{[this](Extent size) { return model_->padded(size); },
                              [this](Extent size) { return model_->trunk().tokens(size); },
                              [this](Batch& batch) { model_->complete(batch); }};
    return {data_->fingerprint(), data_->splits(),
            dense_training_samples(*data_, own_.data, config_.task.seed, use),
            static_cast<uint64_t>(largest_training_size().area()) * (own_.data.detects ? 3 : 4)};
  }
  void move_data(const fs::path& copy) override { *data_ = DenseDataset(copy, config_.task.task); }
  std::unique_ptr<Objective> objective() const override { return model_->objective(); }
  const Evaluator* evaluator() const override {
    return evaluator_.count() > 0 ? &evaluator_ : nullptr;
  }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    if (model_->has_batch_norm()) return config_.train.global_batch;
    const uint64_t budget = uint64_t{hardware.device.is_cuda() ? 24U : 2U} << 30;
    return static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(
        budget / training_bytes(hardware.precision, config_.parallel.activation_checkpointing), 1,
        256)));
  }

  void check_division(int64_t micro_batch, int ranks) const override {
    if (!model_->has_batch_norm()) return;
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

  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch,
                            bool recomputes) const override {
    return micro_batch * training_bytes(hardware.precision, recomputes);
  }

  Json describe() const override {
    const auto [rows, columns] = own_.data.images.size();
    const bool detects = own_.data.detects;
    Json fields{{"classes", model_->classes().count()},
                {"head", own_.head},
                {"head_parameters", model_->parameters().count("head.")},
                {"image_size", {rows, columns}},
                {"eval_images", evaluator_.count()},
                {"data", fmt::format("images {}, {} classes for {}; evaluates on {} images",
                                     detects ? fmt::format("at a shorter side of {}", rows)
                                             : fmt::format("in crops of {} by {}", rows, columns),
                                     model_->classes().count(), own_.head,
                                     format_count(static_cast<double>(evaluator_.count())))}};
    // Images of many sizes are no measure of speed.
    if (!detects) fields["unit"] = "images";
    return fields;
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.files[ClassMap::kFile] = model_->classes().text();
  }

  NameChoice carried_over(const Config& theirs) const override {
    if (has_same_head(theirs)) return {};
    log::info("the backbone carries over, and {} is reinitialised", own_.head);
    const bool keeps_token =
        own_.backbone.trunk.has_class_token() && theirs.value("model.class_token") == Value{true} &&
        theirs.value("model.window").value_or(Value{int64_t{0}}) == Value{int64_t{0}};
    return [keeps_token](const std::string& name) {
      return name == "class_token" ? keeps_token
                                   : !name.starts_with("head.") && !name.starts_with("norm.");
    };
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& theirs) const override {
    check_vision_start(config_.config, theirs, stored.folder);
    if (!has_same_head(theirs)) return {};
    const std::string difference = model_->classes().difference_from(classes_of(stored));
    if (difference.empty()) return {};
    log::info("the classifiers are reinitialised, since the data has {}", difference);
    std::set<std::string> reinitialised;
    for (const auto& [name, shape] : model_->parameters().shapes()) {
      if (name.starts_with("head.") && name.find(".classes") != std::string::npos)
        reinitialised.insert(name);
    }
    return reinitialised;
  }

 private:
  bool has_same_head(const Config& theirs) const {
    return theirs.value("model.head") == Value{own_.head};
  }

  Extent largest_training_size() const {
    const DenseImageOptions& options = own_.data;
    const double side = static_cast<double>(options.side()) * options.scale.back();
    return model_->padded(options.detects ? options.fitted(largest_stored(*data_, "train"), side)
                                          : options.images.size());
  }

  uint64_t training_bytes(at::ScalarType precision, bool recomputes) const {
    using enum ImageModel::Keeps;
    const Extent largest = largest_training_size();
    return model_->activation_bytes(largest, precision, recomputes ? Inputs : Activations) +
           model_->loss_bytes(largest);
  }

  const RunConfig& config_;
  const DenseSettings& own_;
  std::shared_ptr<DenseDataset> data_;
  std::unique_ptr<DenseModel> model_;
  DenseEvaluator evaluator_;
};

}  // namespace

std::unique_ptr<TrainingTask> DenseSettings::open_training(const RunConfig& config) const {
  return std::make_unique<DenseTraining>(config);
}

std::unique_ptr<Model> DenseSettings::declare_model(const RunConfig& config,
                                                    const StoredModel& stored) const {
  return make_model(config, classes_of(stored));
}

}  // namespace phasor
