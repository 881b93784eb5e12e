#include "launch/trainer/profile/profiler.h"

#include <algorithm>

#include "launch/trainer/profile/breakdown.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/profile/recorder.h"

namespace phasor {
namespace {

constexpr int64_t kWarmUpSteps = 3;
/// Of all ranks together, since they meet in one file.
constexpr size_t kMostTraceEvents = 400'000;

}  // namespace

Profiler::Profiler(ProfileRequest request, const fs::path& run, int64_t steps_done,
                   int64_t total_steps, c10::Device device, Communicator ranks)
    : request_(std::move(request)),
      folder_(run / "profile"),
      device_(device),
      ranks_(std::move(ranks)) {
  const int64_t left = total_steps - steps_done;
  if (request_.steps == 0 || left <= 0) return;
  // The first step allocates and plans, so it is only profiled if there is no other.
  const int64_t warm_up =
      left == 1 ? 0 : std::clamp<int64_t>(left - request_.steps, 1, kWarmUpSteps);
  first_step_ = steps_done + warm_up + 1;
  last_step_ = std::min(total_steps, first_step_ + request_.steps - 1);
  if (warm_up == 0) start();
}

Profiler::~Profiler() = default;

void Profiler::start() {
  ranks_.barrier();  // gives the ranks' clocks a common origin
  recorder_ =
      std::make_unique<profile::Recorder>(device_, first_step_, kMostTraceEvents / ranks_.size());
}

Verdict Profiler::after_step(const StepReport& report) {
  if (report.step + 1 == first_step_) start();
  if (report.step == last_step_) finish();
  return Verdict::Continue;
}

void Profiler::finish() {
  if (!recorder_) return;
  const profile::Recording recording = recorder_->finish();
  recorder_.reset();
  if (recording.steps == 0) return;
  Json shares = Json::array();
  for (const std::string& share : ranks_.all_gather(dump_json(rank_breakdown(recording, ranks_)))) {
    shares.push_back(Json::parse(share));
  }
  const std::vector<std::string> processes = ranks_.all_gather(trace_process(recording, ranks_));
  if (!ranks_.is_root()) return;

  const Json breakdown = job_breakdown(shares, recording, first_step_, !device_.is_cpu());
  request_.show(breakdown);
  try {
    create_folder(folder_);
    write_file_atomically(folder_ / "trace.json", trace_of(processes));
    write_json(folder_ / "breakdown.json", breakdown);
    log::info("the trace is {}; open it at ui.perfetto.dev", folder_ / "trace.json");
  } catch (const std::exception& error) {
    log::warn("the profile is not stored, and training goes on: {}", error.what());
  }
}

}  // namespace phasor
