#include "datasets/video/prepare.h"

#include <algorithm>
#include <cmath>

#include "datasets/prepare/options.h"
#include "datasets/video/chat/shard_format.h"
#include "datasets/video/write_shards.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

void check_video_options(const PrepareVideoOptions& options) {
  if (options.sources.empty()) fail("expected at least one annotation file, folder or mixture");
  check_val_fraction(options.val_fraction);
  if (!std::isfinite(options.folder_fps) || options.folder_fps <= 0) {
    fail("--folder-fps: expected more than 0, found {}", options.folder_fps);
  }
  check_range("--frames", options.frames, 1, 2048);
  check_range("--side", options.side, 1, 4096);
  check_range("--quality", options.quality, 1, 100);
  check_range("--subset", options.subset.value_or(1), 1);
  check_range("--seed", options.seed, 0);
  check_range("--max-skipped", options.max_skipped, 0);
  check_range("--shard-frames", options.shard_frames, 0);
}

/// Makes every check that is possible before hours of decoding.
void check_sources(const VideoScan& scan, const OutputFolder& out,
                   const PrepareVideoOptions& options) {
  const auto is_found = [](const ScannedMedium& medium) { return medium.problem.empty(); };
  if (!scan.media.empty() && std::ranges::none_of(scan.media, is_found)) {
    log::warn("none of the files was found; --image-root and --video-root say where paths start");
  }
  const std::vector<std::string> skipped = scan.skipped();
  if (std::ssize(skipped) > options.max_skipped)
    out.report_skipped(skipped, options.max_skipped, "records", "cannot be used");
  std::vector<int64_t> usable(scan.sets.size());
  for (const ScannedRecord& record : scan.records) {
    if (scan.is_usable(record)) ++usable[record.set];
  }
  weighted_counts(scan.sets, usable);
  log::info("preparing {} records with {} images and videos{}",
            scan.records.size() - skipped.size(), std::ranges::count_if(scan.media, is_found),
            skipped.empty() ? "" : fmt::format(", and skipping {}", skipped.size()));
}

void finish_videos(const VideoScan& scan, Manifest manifest, const OutputFolder& out,
                   const PrepareVideoOptions& options) {
  const std::vector<std::string> skipped = scan.skipped();
  out.report_skipped(skipped, options.max_skipped, "records", "cannot be used");
  const RecordSplits record_splits = split_records(scan, options.val_fraction, options.seed);
  write_record_shards(scan, record_splits, out, manifest);
  out.finish(manifest,
             {{std::string(stored::kSourcesFile), dump_json(record_splits.sources, 2) + "\n"}},
             skipped);
}

}  // namespace

void prepare_video(const PrepareVideoOptions& options, const Communicator& world) {
  check_video_options(options);
  const int threads = threads_for(options.threads);
  // --max-skipped is no part of this, so that raising it keeps the work.
  OutputFolder out(options.out, {{"command", "prepare video"},
                                 {"--frames", options.frames},
                                 {"--side", options.side},
                                 {"--quality", options.quality},
                                 {"--seed", options.seed},
                                 {"--val-fraction", options.val_fraction},
                                 {"--shard-frames", options.shard_frames}});
  VideoScan scan;
  std::string stamp;
  world.on_root([&] {
    scan = scan_videos(options, threads);
    stamp = scan.stamp();
  });
  if (!out.begin_unless_done(stamp, world)) return;
  world.on_root([&] { check_sources(scan, out, options); });
  Manifest manifest = write_media_shards(scan.media, options, out, threads, world);
  world.on_root([&] { finish_videos(scan, std::move(manifest), out, options); });
}

}  // namespace phasor
