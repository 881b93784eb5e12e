#include <algorithm>
#include <bit>

#include "datasets/image/codecs/codec.h"
#include "datasets/image/codecs/orientation.h"
#include "datasets/image/geometry.h"
#include "datasets/io/read_ahead.h"
#include "datasets/prepare/ranks.h"
#include "datasets/prepare/resumable_parts.h"
#include "datasets/video/chat/shard_format.h"
#include "datasets/video/decode/frames.h"
#include "datasets/video/decode/sources.h"
#include "datasets/video/write_shards.h"
#include "platform/core/checksum.h"
#include "platform/core/random.h"

namespace phasor {
namespace {

constexpr int64_t kMediaPartsWanted = 64;
constexpr int64_t kLeastChosenFrames = 256;
constexpr int64_t kMostChosenFrames = 8192;
constexpr int64_t kMostMediaShardBytes = int64_t{256} << 20;
/// A long video holds up the writer, but not the other threads.
constexpr int64_t kMediaAheadPerThread = 16;

struct DecodedMedium {
  StoredMedium stored;
  std::string problem;
};

std::string stored_image(const fs::path& path, const PrepareVideoOptions& options) {
  std::string bytes = read_image_file(path);
  const Image image = decode_upright(bytes);
  const Extent size = shrunk_to(image.size(), options.side);
  if (size == image.size()) return upright_file(std::move(bytes));
  return encode_jpeg(resize(image, size, Filter::Bicubic), static_cast<int>(options.quality));
}

DecodedMedium decode_medium(const ScannedMedium& medium, const PrepareVideoOptions& options) {
  if (!medium.problem.empty()) return {.problem = medium.problem};
  const MediumSource& source = medium.source;
  try {
    if (!source.is_video) return {{false, {stored_image(source.path, options)}}};
    const Frames frames = read_frames({source.path, source.start, source.end, source.folder_fps},
                                      options.frames, options.side);
    StoredMedium stored{std::ssize(frames.images) == options.frames};
    for (const Image& image : frames.images) {
      stored.frames.push_back(encode_jpeg(image, static_cast<int>(options.quality)));
    }
    return {std::move(stored)};
  } catch (const NoVideoDecoder& error) {
    fail("{}: {}", source.path, error.what());
  } catch (const UserError& error) {
    return {.problem = error.what()};
  }
}

/// Gives the other ranks what they need to decode the root's `media`. Collective.
void broadcast_media(std::vector<ScannedMedium>& media, const Communicator& world) {
  const auto pack = [&] {
    Json packed;
    for (const ScannedMedium& medium : media) {
      const auto& [path, is_video, start, end, fps] = medium.source;
      packed.push_back({path, is_video, start.value_or(-1), end.value_or(-1), fps, medium.stamp,
                        medium.problem});
    }
    return packed;
  };
  broadcast_list("media", world, pack, [&](const Json& packed) {
    for (const Json& fields : packed) {
      ScannedMedium& medium = media.emplace_back();
      fields[0].get_to(medium.source.path);
      fields[1].get_to(medium.source.is_video);
      if (fields[2] >= 0) medium.source.start = fields[2].get<double>();
      if (fields[3] >= 0) medium.source.end = fields[3].get<double>();
      fields[4].get_to(medium.source.folder_fps);
      fields[5].get_to(medium.stamp);
      fields[6].get_to(medium.problem);
    }
  });
}

/// Consecutive media, which one rank decodes. Missing ones keep their places, so that finding a
/// file changes no other part. Its result's `details` have each medium's hash, or else its problem.
using MediaPart = std::span<const ScannedMedium>;

int64_t frames_in(MediaPart media, const PrepareVideoOptions& options) {
  int64_t frames = 0;
  for (const ScannedMedium& medium : media) frames += medium.source.is_video ? options.frames : 1;
  return frames;
}

std::vector<MediaPart> cut_media(MediaPart media, const PrepareVideoOptions& options) {
  const auto even =
      static_cast<int64_t>(std::bit_floor<uint64_t>(frames_in(media, options) / kMediaPartsWanted));
  const int64_t wanted = options.shard_frames > 0
                             ? options.shard_frames
                             : std::clamp(even, kLeastChosenFrames, kMostChosenFrames);
  std::vector<MediaPart> parts;
  while (!media.empty()) {
    size_t count = 0;
    for (int64_t frames = 0; count < media.size() && frames < wanted; ++count)
      frames += frames_in(media.subspan(count, 1), options);
    parts.push_back(media.first(count));
    media = media.subspan(count);
  }
  return parts;
}

void write_media_part(MediaPart media, ReadAhead<DecodedMedium>& decoded,
                      const PrepareVideoOptions& options, const OutputFolder& out, PartResult& part,
                      Progress& progress) {
  ShardWriter shard(stored::fields());
  for (const ScannedMedium& source : media) {
    const DecodedMedium medium = *decoded.next();
    if (medium.problem.empty()) {
      uint64_t hash = 0;
      for (const std::string& frame : medium.stored.frames)
        hash = RandomKey(hash).with(checksum_bits(frame)).value();
      part.details.push_back(hash);
      stored::add(shard, medium.stored);
      ++part.counts[medium.stored.is_video ? "videos" : "images"];
    } else {
      part.details.push_back(medium.problem);
    }
    if (shard.bytes() >= kMostMediaShardBytes ||
        (&source == &media.back() && shard.records() > 0)) {
      std::vector<ShardEntry>& written = part.shards[std::string(stored::kMediaSplit)];
      written.push_back(out.write_shard(shard, stored::kMediaSplit,
                                        fmt::format("{:05}-{}", part.index, written.size())));
      shard = ShardWriter(stored::fields());
    }
    progress.add(frames_in({&source, 1}, options));
  }
}

std::vector<PartResult> decode_parts(const std::vector<MediaPart>& sources,
                                     const PrepareVideoOptions& options, const OutputFolder& out,
                                     int threads, const Communicator& world) {
  std::vector<PartPlan> plans;
  for (const MediaPart media : sources) {
    Checksum sum;
    for (const ScannedMedium& medium : media) sum.add(&medium.stamp, sizeof(medium.stamp));
    plans.push_back(
        {fmt::format("media-{:05}", plans.size()), sum.hex(), frames_in(media, options)});
  }
  ResumableParts parts(out, std::move(plans), world);
  // A failure may have been a passing fault of the disk, so it is tried again.
  const std::vector<int64_t> unfinished = parts.resume([&](const PartResult& part) {
    for (size_t i = 0; i < part.details.size(); ++i) {
      if (part.details[i].is_string() &&
          decode_medium(sources[part.index][i], options).problem.empty())
        return false;
    }
    return true;
  });
  MediaPart left;
  auto coming = unfinished.begin();
  const auto next_job = [&]() -> std::optional<ReadAhead<DecodedMedium>::Job> {
    if (left.empty() && coming == unfinished.end()) return std::nullopt;
    if (left.empty()) left = sources[*coming++];
    const ScannedMedium* medium = std::exchange(left, left.subspan(1)).data();
    return {{[&options, medium] { return decode_medium(*medium, options); }}};
  };
  ReadAhead<DecodedMedium> decoded(next_job, threads > 1 ? threads : 0,
                                   threads * kMediaAheadPerThread);
  return parts.run("decoding", [&](PartResult& part, Progress& progress) {
    write_media_part(sources[part.index], decoded, options, out, part, progress);
  });
}

}  // namespace

Manifest write_media_shards(std::vector<ScannedMedium>& media, const PrepareVideoOptions& options,
                            const OutputFolder& out, int threads, const Communicator& world) {
  broadcast_media(media, world);
  const std::vector<PartResult> parts =
      decode_parts(cut_media(media, options), options, out, threads, world);
  int64_t stored = 0;
  auto medium = media.begin();
  for (const PartResult& part : parts) {
    for (const Json& outcome : part.details) {
      if (outcome.is_string()) {
        outcome.get_to(medium->problem);
      } else {
        outcome.get_to(medium->hash);
        medium->number = stored++;
      }
      ++medium;
    }
  }
  const PartResult sum = sum_of_parts(parts);
  Manifest manifest =
      stored::manifest_for(options.frames, sum.count("videos"), sum.count("images"));
  for (const auto& [split, shards] : sum.shards) manifest.splits[split] = shards;
  return manifest;
}

}  // namespace phasor
