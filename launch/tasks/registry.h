#pragma once

#include "launch/tasks/workload.h"
#include "models/sizes.h"
#include "platform/layout/extent.h"

namespace phasor {

struct RunConfig;

/// A training sample as the model gets it, for people to look at.
struct Picture {
  static constexpr int64_t kMostSide = 1024;
  /// Refuses a `data.image_size` with a longer side than that.
  static void check_size(const Config& config, Extent size);

  at::Tensor pixels;  ///< uint8 [rows, columns, 3]
  std::string caption;
};

/// The keys that belong to one task: its model's, its data's and its evaluation's.
class TaskSettings {
 public:
  virtual ~TaskSettings() = default;

  /// Reads the keys of a model within the task's, and takes its `defaults` out of the others.
  virtual void read_nested(Config& /*config*/, Settings& /*defaults*/) {}
  virtual void declare(Keys& keys) = 0;
  /// Refuses values that do not fit together.
  virtual void check(const RunConfig& config) const = 0;

  /// Opens the data and declares the model, or a `stored` one without any data. It allocates
  /// nothing.
  virtual std::unique_ptr<Workload> open(const RunConfig& config,
                                         const StoredModel* stored) const = 0;

  /// What `Workload::evaluate` gave, as lines for people.
  virtual std::string table(const Json& result, bool in_detail) const = 0;
  /// The first `count` samples of training, or none if the task has no pictures.
  virtual std::vector<Picture> preview(const RunConfig& /*config*/, int64_t /*count*/) const {
    return {};
  }
};

struct TaskKind {
  const Presets& (*presets)();
  /// With the defaults, and the keys of that preset's model.
  std::unique_ptr<TaskSettings> (*make)(const std::string& preset);
  /// The key that sets the size of a sample, and the one that lists sizes to evaluate at.
  const char* size_key;
  const char* sizes_key;
  /// What reports call such a size.
  const char* size_name;
  /// Defaults that go over the preset's, and come from the stored models that the config names,
  /// or once those are gone from the run's own `checkpoints`.
  Settings (*borrow)(Config& config, const std::vector<fs::path>& checkpoints) = nullptr;
};

/// By the value of `task`.
const std::map<std::string, TaskKind>& task_kinds();

struct TaskRegistration {
  TaskRegistration(const char* name, const TaskKind& kind) noexcept;
};

}  // namespace phasor
