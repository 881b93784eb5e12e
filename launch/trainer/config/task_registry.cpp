#include "launch/trainer/config/task_registry.h"

#include "launch/trainer/config/run_config.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

std::map<std::string, TaskKind>& registered_tasks() {
  static std::map<std::string, TaskKind> all;
  return all;
}

}  // namespace

void Picture::check_size(const Config& config, Extent size) {
  if (std::max(size.rows, size.columns) > kMostSide)
    config.refuse("data.image_size", fmt::format("is over the {} that a preview draws", kMostSide));
}

void TaskSettings::generate(const RunConfig& config, const StoredModel& /*stored*/,
                            const Model& /*model*/, const GenerationRequest& /*request*/) const {
  config.config.refuse("task", "is not one that this command serves");
}

void TaskSettings::export_model(const RunConfig& config, const ExportRequest& request) const {
  fail(R"(no other library reads a model of the task "{}"; its weights are in {})",
       config.task.task, request.checkpoint);
}

const std::map<std::string, TaskKind>& task_kinds() { return registered_tasks(); }

TaskRegistration::TaskRegistration(const char* name, const TaskKind& kind) noexcept {
  registered_tasks().emplace(name, kind);
}

}  // namespace phasor
