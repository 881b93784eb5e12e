#include "launch/trainer/interruption.h"

#include <fmt/format.h>

#include <csignal>

#include "platform/core/folder_lock.h"
#include "platform/core/signals.h"
#include "platform/distributed/mpi_session.h"

namespace phasor {
namespace {

// Spares a parallel file system's metadata server.
constexpr double kLookEverySeconds = 0.25;

}  // namespace

StopSigns::StopSigns(const fs::path& folder, double max_minutes, const Communicator& ranks)
    : stop_file_(folder / "STOP"),
      max_minutes_(max_minutes),
      job_rank_(ranks.job().rank),
      is_root_(ranks.is_root()) {}

std::string StopSigns::reason() {
  if (const int number = stop_signal(); number != 0) {
    return fmt::format("rank {} got {}", job_rank_,
                       number == SIGUSR1   ? "SIGUSR1"
                       : number == SIGTERM ? "SIGTERM"
                                           : "SIGINT");
  }
  if (MpiSession::has_lost_launcher()) return "its launcher has died";
  if (!is_root_) return {};
  const double seconds = since_start_.seconds();
  if (max_minutes_ > 0 && seconds >= 60 * max_minutes_) return "train.max_minutes is up";
  if (seconds < next_look_) return {};
  next_look_ = seconds + kLookEverySeconds;
  if (is_in_lost_folder(stop_file_)) return "its folder is gone";
  std::error_code unreadable;
  return fs::exists(stop_file_, unreadable) ? kStopFileReason : "";
}

void StopSigns::acknowledge() const {
  std::error_code absent;
  if (is_root_ && !is_in_lost_folder(stop_file_)) fs::remove(stop_file_, absent);
}

bool Interruption::requested() {
  if (!reason_.empty()) return true;
  std::string own = signs_.reason();
  if (own.empty()) own = outside_();
  if (ranks_.all_reduce_max(std::ssize(own)) == 0) return false;
  for (const std::string& reason : ranks_.all_gather(own)) {
    if (reason_.empty()) reason_ = reason;
  }
  return true;
}

}  // namespace phasor
