#include "datasets/video/media_shards.h"

#include <algorithm>
#include <bit>

#include "datasets/image/codecs/codec.h"
#include "datasets/image/codecs/orientation.h"
#include "datasets/image/geometry.h"
#include "datasets/io/packing.h"
#include "datasets/io/progress.h"
#include "datasets/io/read_ahead.h"
#include "datasets/prepare/share_parts.h"
#include "datasets/video/chat/stored_form.h"
#include "datasets/video/decode/frames.h"
#include "datasets/video/decode/image_files.h"
#include "datasets/video/decode/shrink.h"
#include "platform/core/checksum.h"
#include "platform/core/random.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// Raise it when frames, parts or receipts change, so that no work continues across that.
constexpr int kMediaPlanVersion = 1;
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

DecodedMedium decode_medium(const SurveyedMedium& medium, const PrepareVideoOptions& options) {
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

std::string pack_media(const std::vector<SurveyedMedium>& media) {
  std::string out;
  for (const SurveyedMedium& medium : media) {
    const MediumSource& source = medium.source;
    put_text(out, source.path);
    put_text(out, medium.problem);
    put_number(out, std::bit_cast<int64_t>(medium.stamp));
    put_number(out, source.is_video ? 1 : 0);
    for (const double value :
         {source.start.value_or(-1), source.end.value_or(-1), source.folder_fps}) {
      put_number(out, std::bit_cast<int64_t>(value));
    }
  }
  if (out.size() > INT32_MAX) {
    fail("the list of media takes {}, but at most 2 GiB can go to other ranks; run on one",
         format_bytes(out.size()));
  }
  return out;
}

std::vector<SurveyedMedium> unpack_media(std::string_view bytes) {
  std::vector<SurveyedMedium> media;
  for (Unpacker in{bytes}; !in.rest.empty();) {
    SurveyedMedium& medium = media.emplace_back();
    medium.source.path = in.text();
    medium.problem = in.text();
    medium.stamp = std::bit_cast<uint64_t>(in.number());
    medium.source.is_video = in.number() != 0;
    for (std::optional<double>* bound : {&medium.source.start, &medium.source.end}) {
      if (const auto seconds = std::bit_cast<double>(in.number()); seconds >= 0) *bound = seconds;
    }
    medium.source.folder_fps = std::bit_cast<double>(in.number());
  }
  return media;
}

/// Consecutive media, which one rank decodes. Missing ones keep their places, so that finding a
/// file changes no other part.
using MediaPart = std::span<const SurveyedMedium>;

struct MediaReceipt {
  std::string stamp;
  std::vector<ShardEntry> shards;
  /// For each medium of the part.
  std::vector<uint64_t> hashes;
  std::map<int64_t, std::string> problems;
  int64_t videos = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MediaReceipt, stamp, shards, hashes, problems, videos)

class MediaWriter {
 public:
  MediaWriter(MediaPart media, const PrepareVideoOptions& options, const OutputFolder& out,
              int threads)
      : options_(&options), out_(&out), threads_(threads) {
    const auto even =
        static_cast<int64_t>(std::bit_floor<uint64_t>(frames_in(media) / kMediaPartsWanted));
    const int64_t wanted = options.shard_frames > 0
                               ? options.shard_frames
                               : std::clamp(even, kLeastChosenFrames, kMostChosenFrames);
    while (!media.empty()) {
      size_t count = 0;
      for (int64_t frames = 0; count < media.size() && frames < wanted; ++count) {
        frames += frames_in(media.subspan(count, 1));
      }
      parts_.push_back(media.first(count));
      media = media.subspan(count);
    }
  }

  int64_t parts() const { return std::ssize(parts_); }

  std::optional<MediaReceipt> saved(int64_t part) const {
    const std::optional<Json> json = out_->read_receipt(name_of(part));
    if (!json || json->at("stamp") != stamp_of(part)) return std::nullopt;
    auto receipt = json->get<MediaReceipt>();
    const auto is_there = [&](const ShardEntry& shard) { return out_->holds(shard); };
    // A failure may have been the disk's, and have passed.
    const auto still_fails = [&](const auto& entry) {
      return !decode_medium(parts_[part][entry.first], *options_).problem.empty();
    };
    if (!std::ranges::all_of(receipt.shards, is_there) ||
        !std::ranges::all_of(receipt.problems, still_fails)) {
      return std::nullopt;
    }
    return receipt;
  }

  void write(const std::vector<int64_t>& parts, int ranks,
             std::map<int64_t, MediaReceipt>& receipts) const {
    if (parts.empty()) return;
    int64_t total = 0;
    for (const int64_t part : parts) total += frames_in(parts_[part]);
    Progress progress("decoding", total, ranks);
    MediaPart left;
    auto coming = parts.begin();
    const auto next_job = [&]() -> std::optional<Decoding::Job> {
      if (left.empty() && coming == parts.end()) return std::nullopt;
      if (left.empty()) left = parts_[*coming++];
      const SurveyedMedium* medium = left.data();
      left = left.subspan(1);
      return Decoding::Job{[this, medium] { return decode_medium(*medium, *options_); }};
    };
    Decoding decoding(next_job, threads_ > 1 ? threads_ : 0, threads_ * kMediaAheadPerThread);
    for (const int64_t part : parts) {
      if (out_->failure_announced()) return;
      receipts[part] = write_part(part, decoding, progress);
    }
    progress.show();
  }

 private:
  using Decoding = ReadAhead<DecodedMedium>;

  static std::string name_of(int64_t part) { return fmt::format("media-{:05}", part); }

  int64_t frames_in(MediaPart media) const {
    int64_t frames = 0;
    for (const SurveyedMedium& medium : media)
      frames += medium.source.is_video ? options_->frames : 1;
    return frames;
  }

  std::string stamp_of(int64_t part) const {
    Checksum sum;
    sum.add(std::to_string(kMediaPlanVersion));
    for (const SurveyedMedium& medium : parts_[part]) sum.add(&medium.stamp, sizeof(medium.stamp));
    return sum.hex();
  }

  MediaReceipt write_part(int64_t part, Decoding& decoding, Progress& progress) const {
    // An older receipt must be gone before the shards that it lists are overwritten.
    out_->remove_receipt(name_of(part));
    MediaReceipt receipt{stamp_of(part)};
    ShardWriter shard(stored::fields());
    const int64_t count = std::ssize(parts_[part]);
    for (int64_t i = 0; i < count; ++i) {
      const DecodedMedium medium = *decoding.next();
      uint64_t hash = 0;
      for (const std::string& frame : medium.stored.frames)
        hash = RandomKey(hash).with(checksum_bits(frame)).value();
      receipt.hashes.push_back(hash);
      if (medium.problem.empty()) {
        stored::add(shard, medium.stored);
        if (medium.stored.is_video) ++receipt.videos;
      } else {
        receipt.problems[i] = medium.problem;
      }
      if (shard.bytes() >= kMostMediaShardBytes || (i + 1 == count && shard.records() > 0)) {
        receipt.shards.push_back(out_->write_shard(
            shard, stored::kMediaSplit, fmt::format("{:05}-{}", part, receipt.shards.size())));
        shard = ShardWriter(stored::fields());
      }
      progress.add(frames_in(parts_[part].subspan(i, 1)));
    }
    out_->write_receipt(name_of(part), receipt);
    return receipt;
  }

  const PrepareVideoOptions* options_;
  const OutputFolder* out_;
  int threads_;
  std::vector<MediaPart> parts_;
};

}  // namespace

MediaShards write_media_shards(std::vector<SurveyedMedium>& media,
                               const PrepareVideoOptions& options, const OutputFolder& out,
                               int threads, const Communicator& world) {
  if (world.size() > 1) {
    std::string packed;
    world.on_root([&] { packed = pack_media(media); });
    packed = world.broadcast(std::move(packed));
    if (!world.is_root()) media = unpack_media(packed);
  }
  const MediaWriter writer(media, options, out, threads);
  const std::vector<MediaReceipt> receipts = share_parts<MediaReceipt>(
      writer.parts(), out, world, [&](int64_t part) { return writer.saved(part); },
      [&](const std::vector<int64_t>& parts, std::map<int64_t, MediaReceipt>& mine) {
        writer.write(parts, world.size(), mine);
      });

  MediaShards result;
  int64_t stored = 0;
  auto medium = media.begin();
  for (const MediaReceipt& receipt : receipts) {
    for (int64_t i = 0; i < std::ssize(receipt.hashes); ++i, ++medium) {
      medium->hash = receipt.hashes[i];
      if (receipt.problems.contains(i)) {
        medium->problem = receipt.problems.at(i);
      } else {
        medium->number = stored++;
      }
    }
    result.shards.insert(result.shards.end(), receipt.shards.begin(), receipt.shards.end());
    result.videos += receipt.videos;
  }
  result.images = stored - result.videos;
  return result;
}

}  // namespace phasor
