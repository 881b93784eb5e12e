#pragma once

#include "datasets/image/classes.h"
#include "launch/trainer/task/task.h"

/// What the tasks on images check of a stored model.
namespace phasor {

ClassMap classes_of(const StoredModel& stored);

/// Refuses a ViT or Swin that the weights in `folder` cannot serve.
void check_vision_start(const Config& ours, const Config& theirs, const fs::path& folder);

/// Refuses to evaluate on no images.
void check_validation_split(const Config& config, int64_t wanted, const std::string& split);

}  // namespace phasor
