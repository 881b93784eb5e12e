#include "platform/distributed/watchdog.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "platform/core/stopwatch.h"
#include "platform/distributed/mpi_handle.h"

namespace phasor {
namespace {

// A heartbeat is an empty message. Its tag is the sender's longest wait, in 1/1000 of the limit.
constexpr double kTagsPerLimit = 1000;
constexpr int kFarewell = 32767;
// The rest of the timeout is for noticing, and for ending the job.
constexpr double kLimitShare = 0.75;
// If the root is silent, rank 1 says so, and the others only if that has not ended the job.
constexpr double kLateShare = 1.15;
// The root says what it is waiting for before it could be blamed for the others' wait.
constexpr double kEarlyShare = 0.9;
constexpr size_t kMostNames = 8;

}  // namespace

Watchdog::Watchdog(const Communicator& ranks, double timeout_seconds, Alarm alarm)
    : ranks_(ranks.duplicate()),
      names_(ranks.all_gather(ranks.who())),
      limit_seconds_(kLimitShare * timeout_seconds),
      alarm_(std::move(alarm)),
      peers_(ranks.size()) {
  for (int rank = 0; rank < ranks.size(); ++rank) {
    peers_[rank].watched = (rank == 0) != ranks.is_root();
  }
  thread_ = std::thread([this] { watch(); });
}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    stop_ = true;
  }
  stopping_.notify_all();
  thread_.join();
  // Reading up to each peer's farewell leaves no message behind.
  send(kFarewell);
  for (const Stopwatch clock; clock.seconds() < 1 && std::ranges::any_of(peers_, &Peer::watched);) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    receive();
  }
  if (ranks_.size() > 1 && std::ranges::any_of(peers_, &Peer::watched))
    ranks_.handle_->has_loose_ends = true;
}

void Watchdog::watch() {
  const double beat = std::min(1.0, limit_seconds_ / 20);
  Peer& self = peers_[ranks_.rank()];
  std::unique_lock lock(mutex_);
  for (Stopwatch clock;
       !stopping_.wait_for(lock, std::chrono::duration<double>(beat), [&] { return stop_; });) {
    // Time during which this process itself stood still, as in a suspended job, does not count.
    const double passed = std::min(clock.seconds(), 2 * beat) / limit_seconds_;
    clock.restart();
    const auto follow = [&](double& share, Waits::For what) {
      share = std::min(share + passed, ranks_.waits().longest_seconds(what) / limit_seconds_);
    };
    follow(self.waiting, Waits::For::Ranks);
    follow(reading_, Waits::For::Data);
    follow(saving_, Waits::For::Checkpoint);
    for (Peer& peer : peers_) peer.silent += passed;
    send(static_cast<int>(std::min(self.waiting, 2.0) * kTagsPerLimit));
    receive();
    if (const auto message = diagnose()) {
      alarm_(*message);
      return;
    }
  }
}

void Watchdog::send(int tag) const {
  for (int rank = 0; rank < ranks_.size(); ++rank) {
    const bool is_peer = (rank == 0) != ranks_.is_root();
    if (!is_peer || (!peers_[rank].watched && tag != kFarewell)) continue;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, rank, tag, ranks_.handle_->comm, &request);
    MPI_Request_free(&request);
  }
}

void Watchdog::receive() {
  // A probe that finds nothing may have just moved a message to where the next one finds it.
  for (int misses = 0; misses < 3 && ranks_.size() > 1;) {
    int arrived = 0;
    MPI_Status notice;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, ranks_.handle_->comm, &arrived, &notice);
    misses = arrived == 0 ? misses + 1 : 0;
    if (arrived == 0) continue;
    MPI_Recv(nullptr, 0, MPI_BYTE, notice.MPI_SOURCE, notice.MPI_TAG, ranks_.handle_->comm,
             MPI_STATUS_IGNORE);
    const bool stays = notice.MPI_TAG != kFarewell;
    peers_[notice.MPI_SOURCE] = {0, stays ? notice.MPI_TAG / kTagsPerLimit : 0, stays};
  }
}

std::string Watchdog::names(const std::function<bool(const Peer&)>& chosen) const {
  std::vector<std::string> found;
  for (size_t rank = 0; rank < peers_.size(); ++rank) {
    if (chosen(peers_[rank])) found.push_back(names_[rank]);
  }
  if (found.size() > kMostNames) {
    found[kMostNames] = fmt::format("and {} more", found.size() - kMostNames);
    found.resize(kMostNames + 1);
  }
  return fmt::format("{}", fmt::join(found, ", "));
}

std::optional<std::string> Watchdog::diagnose() const {
  if (const std::string failure = ranks_.waits().failure(); !failure.empty()) {
    return fmt::format("{}: {}", names_[ranks_.rank()], failure);
  }
  // If storage hangs for all ranks, none waits for another.
  if (ranks_.is_root() && std::max(reading_, saving_) >= kEarlyShare) {
    return fmt::format("{}: stalled, having waited {:.0f} s for {}", names_[ranks_.rank()],
                       std::max(reading_, saving_) * limit_seconds_,
                       reading_ > saving_ ? "its data" : "a checkpoint to be written");
  }
  const double limit = ranks_.rank() <= 1 ? 1 : kLateShare;
  const bool overdue = std::ranges::any_of(peers_, [&](const Peer& peer) {
    return (peer.watched && peer.silent >= limit) || (ranks_.is_root() && peer.waiting >= limit);
  });
  if (!overdue) return std::nullopt;
  const std::string silent =
      names([](const Peer& peer) { return peer.watched && peer.silent > 0.5; });
  if (!silent.empty()) {
    return fmt::format("{}: no answer for {:.0f} s, so dead, frozen or cut off", silent,
                       limit_seconds_);
  }
  const std::string busy = names([](const Peer& peer) { return peer.waiting < 0.1; });
  if (busy.empty()) {
    return fmt::format("all ranks have been waiting for {:.0f} s, so the network has stalled",
                       limit_seconds_);
  }
  return fmt::format("{}: stalled, while other ranks have been waiting for {:.0f} s", busy,
                     limit_seconds_);
}

}  // namespace phasor
