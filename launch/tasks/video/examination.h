#pragma once

#include "launch/tasks/video/responder.h"
#include "launch/trainer/task/evaluation_progress.h"
#include "platform/core/checksum.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// One model before the tests whose replies are saved.
struct Examination {
  Responder& responder;
  const Communicator& ranks;
  EvaluationProgress& progress;
  fs::path folder;
  /// Stands for the weights, and all that decides what they compute.
  std::string identity;

  /// Other weights, questions or `settings` get another file.
  fs::path file_for(const std::string& test, const Json& settings) const {
    return folder /
           fmt::format("{}-{:.12}.jsonl", test, checksum_of(identity + dump_json(settings)));
  }
};

}  // namespace phasor
