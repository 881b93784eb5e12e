#include "datasets/loader/loader.h"

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>

#include "datasets/io/read_ahead.h"
#include "platform/core/arithmetic.h"
#include "platform/core/random.h"
#include "platform/device/transfer.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

/// Walks through this rank's positions, one global batch after another.
class Cursor {
 public:
  explicit Cursor(const LoaderOptions& options)
      : options_(options), batch_start_(options.first_position) {}

  /// Moves on to the next global batch, and returns this rank's positions [first, end) in it.
  std::pair<int64_t, int64_t> advance() {
    const int64_t samples =
        std::clamp<int64_t>(options_.end_position - batch_start_, 0, options_.global_batch);
    const int64_t unit = options_.fixed_micro_batches ? options_.micro_batch : 1;
    const int64_t units = divide_up(samples, unit);
    const auto start_of = [&](int64_t rank) {
      const int64_t before =
          (rank * (units / options_.ranks)) + std::min(rank, units % options_.ranks);
      return batch_start_ + std::min(before * unit, samples);
    };
    const std::pair own{start_of(options_.rank), start_of(options_.rank + 1)};
    batch_start_ += samples;
    return own;
  }

 private:
  LoaderOptions options_;
  int64_t batch_start_;
};

template <class Change>
void change_tensors(Batch& batch, const Change& change) {
  for (auto& [name, tensor] : batch.tensors) tensor = change(tensor);
  batch.positions = change(batch.positions);
}

}  // namespace

int64_t shuffled_index(uint64_t seed, int64_t position, int64_t samples, int64_t block) {
  const RandomKey order = RandomKey(seed).with("order").with(position / samples);
  const int64_t place = position % samples;
  const int64_t blocks = samples / block;  // what is left over ends the epoch
  const int64_t chosen =
      place / block < blocks ? static_cast<int64_t>(order.permute(place / block, blocks)) : blocks;
  const auto shift = static_cast<int64_t>(block > 1 ? order.with("shift").below(samples, 0) : 0);
  return ((chosen * block) + (place % block) + shift) % samples;
}

int64_t position_with_skips(const std::vector<SkippedSamples>& gaps, int64_t position) {
  int64_t place = position;
  for (const SkippedSamples& gap : gaps) place += gap.position <= position ? gap.samples : 0;
  return place;
}

// Two global batches, or enough to keep every worker busy.
int64_t samples_ahead(const LoaderOptions& options) {
  const int64_t share = divide_up(options.global_batch, options.ranks);
  const int64_t one =
      options.fixed_micro_batches ? options.micro_batch : std::min(share, options.micro_batch);
  return std::max(2 * std::max(share, one), options.workers * one);
}

class Loader::Prefetcher {
 public:
  Prefetcher(std::shared_ptr<const SampleSource> source, const LoaderOptions& options)
      : source_(std::move(source)),
        options_(options),
        consumed_(options),
        produced_(options),
        ahead_([this] { return next_job(); }, options.workers, samples_ahead(options)) {}

  std::vector<Batch> next() {
    const auto [first, end] = consumed_.advance();
    std::vector<Batch> batches;
    for (int64_t at = first; at < end; at += options_.micro_batch) {
      if (std::optional<Batch> batch = ahead_.next()) batches.push_back(std::move(*batch));
    }
    return batches;
  }

 private:
  using Job = ReadAhead<Batch>::Job;

  std::optional<Job> next_job() {
    if (position_ == end_) std::tie(position_, end_) = produced_.advance();
    // Later global batches are no larger, so a rank that gets nothing never gets more.
    if (position_ == end_) return std::nullopt;
    const int64_t first = position_with_skips(options_.gaps, position_);
    const int64_t count = std::min(options_.micro_batch, end_ - position_);
    position_ += count;
    return Job{[this, first, count] { return load(first, count); }, count};
  }

  int64_t index_at(int64_t position) const {
    const int64_t size = source_->size();
    const int64_t place = position % size;
    const int64_t shown = (place / (2 * options_.repeats) * 2) + (place % 2);
    return options_.shuffle ? shuffled_index(options_.seed, position - place + shown, size,
                                             options_.shuffle_block)
                            : shown;
  }

  Batch load(int64_t first, int64_t count) const {
    const profile::SideSpan span("loader", "load a micro-batch", profile::Part::Data);
    std::vector<SampleRef> samples;
    samples.reserve(count);
    for (int64_t at = first; at < first + count; ++at)
      samples.push_back({index_at(at), at, index_at(at ^ 1)});
    Batch batch = source_->load(samples);
    if (options_.device.is_cuda()) {
      // Without the guard, pinning would open a context on the first GPU from every rank.
      const c10::DeviceGuard guard(options_.device);
      change_tensors(batch, pinned);
    }
    return batch;
  }

  std::shared_ptr<const SampleSource> source_;
  LoaderOptions options_;
  Cursor consumed_;
  Cursor produced_;
  int64_t position_ = 0;
  int64_t end_ = 0;
  ReadAhead<Batch> ahead_;
};

Loader::Loader(std::shared_ptr<const SampleSource> source, const LoaderOptions& options)
    : device_(options.device) {
  TORCH_CHECK(options.global_batch > 0 && options.micro_batch > 0 && options.first_position >= 0 &&
                  options.rank >= 0 && options.rank < options.ranks && options.workers >= 0,
              "Loader: batch sizes must be positive, and rank, position and workers in range");
  TORCH_CHECK(source->size() > 0 || options.first_position >= options.end_position,
              "Loader: the source has no samples");
  prefetcher_ = std::make_unique<Prefetcher>(std::move(source), options);
}

Loader::~Loader() = default;

std::vector<Batch> Loader::next() {
  std::vector<Batch> batches = prefetcher_->next();
  for (Batch& batch : batches) {
    change_tensors(batch, [&](const at::Tensor& tensor) { return to_device(tensor, device_); });
  }
  return batches;
}

}  // namespace phasor
