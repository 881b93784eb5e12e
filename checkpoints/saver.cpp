#include "checkpoints/saver.h"

#include <ATen/ATen.h>

#include <thread>

#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/device/cuda.h"

namespace phasor {
namespace {

constexpr int kAttempts = 3;
constexpr std::chrono::seconds kPause{1};

}  // namespace

Saver::Saver(CheckpointStore& store, const Communicator& ranks, int shards,
             std::function<void()> saved)
    : store_(store),
      ranks_(ranks),
      // While training goes on, writers may wait for each other as long as they like.
      writers_(shards > 1 ? ranks.split(ranks.rank() / shards).for_background() : Communicator()),
      writes_(ranks.rank() < shards),
      saved_(std::move(saved)) {}

Saver::~Saver() { writers_.cancel(); }

void Saver::make_room(const Checkpoint& checkpoint) {
  int64_t bytes = 0;
  bool on_gpu = false;
  for (const auto& [group, pieces] : checkpoint.pieces) {
    for (const auto& [name, piece] : pieces) {
      bytes += static_cast<int64_t>(piece.values.nbytes());
      on_gpu = piece.values.is_cuda();
    }
  }
  if (!snapshot_.defined() || snapshot_.numel() != bytes) {
    snapshot_ = on_gpu ? cuda::pinned_bytes(bytes) : at::zeros({bytes}, at::kByte);
  }
}

void Saver::reserve(const Checkpoint& checkpoint) {
  ranks_.together([&] {
    if (writes_) make_room(checkpoint);
  });
}

Checkpoint Saver::snapshot_of(Checkpoint checkpoint) {
  make_room(checkpoint);
  bool on_gpu = false;
  int64_t used = 0;
  for (auto& [group, pieces] : checkpoint.pieces) {
    for (auto& [name, piece] : pieces) {
      const at::Tensor room =
          snapshot_.narrow(0, used, static_cast<int64_t>(piece.values.nbytes()));
      on_gpu = piece.values.is_cuda();
      piece.values =
          room.view(piece.values.scalar_type()).copy_(piece.values, /*non_blocking=*/true);
      used += room.numel();
    }
  }
  if (on_gpu) cuda::synchronize();
  return checkpoint;
}

void Saver::launch(Checkpoint checkpoint, const std::function<void()>& first) {
  saving_ = std::async(std::launch::async, [this, first, checkpoint = std::move(checkpoint)] {
    // The writers fail together, so they also try again together.
    for (int attempt = 1;; ++attempt) {
      try {
        if (first) writers_.together(first);
        store_.save(checkpoint, writers_);
        if (saved_ && ranks_.is_root()) saved_();
        return;
      } catch (const UserError&) {
        throw;
      } catch (const std::exception& error) {
        if (attempt == kAttempts || writers_.is_cancelled()) throw;
        log::warn("{}; trying again to save step {}", message_of(error), checkpoint.step);
        std::this_thread::sleep_for(kPause);
      }
    }
  });
}

void Saver::start(const Checkpoint& checkpoint, const std::function<void()>& first) {
  finish();
  if (writes_) launch(snapshot_of(checkpoint), first);
}

void Saver::save(const Checkpoint& checkpoint, const std::function<void()>& first) {
  finish();
  if (writes_) launch(checkpoint, first);
  finish();
}

void Saver::check() {
  ranks_.together([&] {
    if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      saving_.get();
    }
  });
}

void Saver::finish() {
  ranks_.together([&] {
    const Waits::Scope saving(ranks_.waits(), Waits::For::Checkpoint);
    if (saving_.valid()) saving_.get();
  });
}

}  // namespace phasor
