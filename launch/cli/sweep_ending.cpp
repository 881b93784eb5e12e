#include "launch/cli/sweep_ending.h"

#include <fmt/ranges.h>

#include "launch/cli/command.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/log.h"
#include "platform/core/signals.h"

namespace phasor {
namespace {

const char* word_for(const SweepJob::Ending& ending) {
  if (ending.stop_reason == kStopFileReason) return "asked-to-stop";
  if (!ending.stop_reason.empty()) return ending.is_waiting ? "waiting" : "stopped";
  if (ending.failed.empty()) return "done";
  return ending.are_mistakes ? "mistake" : "failed";
}

void log_failures(const std::vector<std::string>& failed, const std::string& traceback) {
  if (!traceback.empty()) log::write(log::Level::Error, traceback);
  log::write(log::Level::Error,
             fmt::format("{} runs failed, and the same command tries them again: {:.300}",
                         failed.size(), fmt::format("{}", fmt::join(failed, " "))));
}

}  // namespace

int end_sweeps(const SweepJob::Ending& ending, const Communicator& world,
               const std::function<void()>& print) {
  const auto& [stop_reason, failed, are_mistakes, traceback, is_waiting] = ending;
  if (world.is_root()) note_for_job_script(word_for(ending));
  world.on_root(print);
  if (!failed.empty() && world.is_root()) log_failures(failed, traceback);
  const int failure = are_mistakes && !traceback.empty() ? kExitMistake : kExitFailure;
  if (stop_reason.empty()) return failed.empty() ? kExitDone : failure;
  log::info("stopped because {}; the same command resumes", stop_reason);
  return kExitResumable;
}

}  // namespace phasor
