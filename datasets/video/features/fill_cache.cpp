#include "datasets/video/features/fill_cache.h"

#include <ATen/ATen.h>
#include <fcntl.h>
#include <unistd.h>

#include <deque>
#include <thread>

#include "datasets/io/progress.h"
#include "datasets/io/read_ahead.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/signals.h"
#include "platform/core/storage_error.h"
#include "platform/core/text.h"
#include "platform/device/transfer.h"

namespace phasor {
namespace {

/// Ranks meet this often, to share errors and requests to stop.
constexpr double kFillSliceSeconds = 5;
constexpr std::chrono::milliseconds kClaimPause{50};

/// Claims parts by locking one byte each of a file. The locks end with their process.
class PartClaims {
 public:
  explicit PartClaims(const fs::path& folder) {
    create_folder(folder);
    descriptor_ = open((folder / "claims").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) throw_storage_error(errno, folder, "write here");
  }
  PartClaims(const PartClaims&) = delete;
  PartClaims& operator=(const PartClaims&) = delete;
  ~PartClaims() { close(descriptor_); }

  /// False if another process has it. A file system without locks grants every claim.
  bool claim(int64_t part) const {
    return set(part, F_WRLCK) == 0 || (errno != EAGAIN && errno != EACCES);
  }
  void release(int64_t part) const { set(part, F_UNLCK); }

 private:
  int set(int64_t part, int16_t type) const {
    using Range = struct flock;
    const Range range{.l_type = type, .l_whence = SEEK_SET, .l_start = part, .l_len = 1};
    return fcntl(descriptor_, F_OFD_SETLK, &range);
  }

  int descriptor_ = -1;
};

/// Computes one part, a chunk of media at a time. The chunks depend only on the part.
class PartEncoder {
 public:
  PartEncoder(const FeatureCache& cache, int64_t part, const FillOptions& options)
      : cache_(cache),
        options_(options),
        part_(part),
        decoded_end_(cache.parts()[part].first),
        shard_(cache.new_shard()),
        decoded_([this] { return next_job(); }, options.workers, options.workers + 1) {}

  int64_t part() const { return part_; }

  /// Starts a chunk on the device, and takes the result of the one before while that runs. Returns
  /// true once the part is stored.
  bool advance(Progress& progress) {
    std::optional<Readback> started;
    if (const std::optional<at::Tensor> pixels = decoded_.next())
      started.emplace(options_.encode(to_device(*pixels, options_.device)));
    if (running_) append(running_->wait(), progress);
    running_ = std::move(started);
    if (running_) return false;
    cache_.store(part_, shard_);
    return true;
  }

 private:
  using Job = ReadAhead<at::Tensor>::Job;

  std::optional<Job> next_job() {
    const int64_t first = decoded_end_;
    const int64_t last = cache_.parts()[part_].end;
    if (first == last) return std::nullopt;
    int64_t frames = cache_.frames_of(decoded_end_++);
    while (decoded_end_ < last &&
           frames + cache_.frames_of(decoded_end_) <= options_.frames_at_once)
      frames += cache_.frames_of(decoded_end_++);
    return Job{[this, first, end = decoded_end_] { return options_.decode(first, end); }};
  }

  void append(const at::Tensor& features, Progress& progress) {
    for (int64_t row = 0; row < features.size(0);) {
      const int64_t frames = cache_.frames_of(cache_.parts()[part_].first + shard_.records());
      cache_.add(shard_, features.narrow(0, row, frames * cache_.shape().tokens));
      row += frames * cache_.shape().tokens;
      progress.add(frames);
    }
  }

  const FeatureCache& cache_;
  const FillOptions& options_;
  int64_t part_;
  int64_t decoded_end_;
  ShardWriter shard_;
  std::optional<Readback> running_;
  ReadAhead<at::Tensor> decoded_;  // Last, so that its threads stop first.
};

/// One rank's missing parts. It comes back later to those that another process is computing.
class CacheFiller {
 public:
  CacheFiller(const FeatureCache& cache, const FillOptions& options, std::deque<int64_t> parts,
              int64_t frames, int ranks)
      : cache_(cache),
        options_(options),
        parts_(std::move(parts)),
        claims_(cache.folder()),
        progress_("caching features", frames, ranks) {}

  bool is_done() const { return parts_.empty() && !encoder_; }

  /// Does a small piece of the work.
  void advance() {
    if (!encoder_) {
      take_part();
    } else if (encoder_->advance(progress_)) {
      claims_.release(encoder_->part());
      encoder_.reset();
      options_.stored();
      idle_.restart();
    }
  }

 private:
  void take_part() {
    const int64_t part = parts_.front();
    parts_.pop_front();
    // A job that is suspended keeps its locks.
    if (!claims_.claim(part) && idle_.seconds() < options_.timeout_seconds) {
      parts_.push_back(part);
      std::this_thread::sleep_for(kClaimPause);
    } else if (cache_.holds(part)) {
      claims_.release(part);
      progress_.skip(cache_.parts()[part].frames);
      idle_.restart();
    } else {
      encoder_.emplace(cache_, part, options_);
    }
  }

  const FeatureCache& cache_;
  const FillOptions& options_;
  std::deque<int64_t> parts_;
  PartClaims claims_;
  Progress progress_;
  Stopwatch idle_;
  std::optional<PartEncoder> encoder_;
};

/// The ranks of a host divide all parts among them. Hosts and a sweep's runs start at different
/// ones.
std::deque<int64_t> missing_parts(const FeatureCache& cache, const Communicator& ranks) {
  std::deque<int64_t> parts;
  for (int64_t part = ranks.local_rank(); part < std::ssize(cache.parts());
       part += ranks.local_size()) {
    const Waits::Scope reading(ranks.waits(), Waits::For::Data);
    if (!cache.holds(part)) parts.push_back(part);
  }
  const int64_t start = std::ssize(parts) * ranks.job().rank / ranks.job().size;
  std::ranges::rotate(parts, parts.begin() + start);
  return parts;
}

}  // namespace

bool fill_feature_cache(const FeatureCache& cache, const FillOptions& options,
                        const Communicator& ranks) {
  std::deque<int64_t> parts;
  ranks.together([&] { parts = missing_parts(cache, ranks); });
  int64_t frames = 0;
  for (const int64_t part : parts) frames += cache.parts()[part].frames;
  std::array bytes{frames * cache.shape().bytes()};
  ranks.all_reduce(bytes);
  if (bytes[0] == 0) {
    log::info("reading cached features from {}", cache.folder());
    return true;
  }
  const uint64_t needed = bytes[0] * ranks.local_size() / ranks.size();  // Each host counted them.
  std::optional<CacheFiller> filler;
  ranks.together([&] {
    filler.emplace(cache, options, std::move(parts), frames, ranks.size());
    if (const uint64_t room = fs::space(cache.folder()).available; needed > room) {
      fail("{}: caching the features needs {}, and {} are free", cache.folder(),
           format_bytes(needed), format_bytes(room));
    }
  });
  log::info("caching {} of features in {}", format_bytes(needed), cache.folder());
  const double slice = std::min(kFillSliceSeconds, options.timeout_seconds / 10);
  const auto fill_slice = [&] {
    for (const Stopwatch clock;
         !filler->is_done() && clock.seconds() < slice && stop_signal() == 0;) {
      const Waits::Scope working(ranks.waits(), Waits::For::Data);
      filler->advance();
    }
  };
  for (;;) {
    ranks.together([&] { options.lockstep.forward(fill_slice); });
    if (ranks.all_reduce_max(filler->is_done() ? 0 : 1) == 0) return true;
    if (options.wants_stop()) return false;
  }
}

}  // namespace phasor
