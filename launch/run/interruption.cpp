#include "launch/run/interruption.h"

#include <fmt/format.h>

#include <csignal>

#include "platform/core/signals.h"

namespace phasor {
namespace {

// Spares a parallel file system's metadata server.
constexpr double kLookEverySeconds = 0.25;

}  // namespace

Interruption::Interruption(const fs::path& run, double max_minutes, Communicator ranks)
    : stop_file_(run / "STOP"), max_seconds_(60 * max_minutes), ranks_(std::move(ranks)) {}

std::string Interruption::own_reason() {
  if (const int number = stop_signal(); number != 0) {
    return fmt::format("rank {} got {}", ranks_.rank(),
                       number == SIGUSR1   ? "SIGUSR1"
                       : number == SIGTERM ? "SIGTERM"
                                           : "SIGINT");
  }
  if (!ranks_.is_root()) return {};
  if (max_seconds_ > 0 && since_start_.seconds() >= max_seconds_) return "train.max_minutes is up";
  if (since_look_.seconds() < kLookEverySeconds) return {};
  since_look_.restart();
  std::error_code unreadable;
  return fs::exists(stop_file_, unreadable) ? "the run folder holds a STOP file" : "";
}

bool Interruption::requested() {
  if (!reason_.empty()) return true;
  const std::string own = own_reason();
  if (ranks_.largest(std::ssize(own)) == 0) return false;
  for (const std::string& reason : ranks_.gather(own)) {
    if (reason_.empty()) reason_ = reason;
  }
  return true;
}

void Interruption::acknowledge() const {
  std::error_code absent;
  if (ranks_.is_root()) fs::remove(stop_file_, absent);
}

}  // namespace phasor
