#pragma once

#include "datasets/image/augment/options.h"
#include "datasets/video/chat/conversation_dataset.h"
#include "datasets/video/chat/sequence.h"
#include "datasets/video/features/feature_cache.h"
#include "platform/train/batch.h"

namespace phasor {

/// How conversations become a model's input: preprocessing, frames and context length.
struct SampleFormat {
  ImageOptions images;
  Extent cells;  ///< The tokens of a frame.
  int64_t frames = 1;
  int64_t length = 1;
  /// Shows each video's frames in an order that its record's number fixes.
  bool shuffles_frames = false;
  /// What a frame takes of a token budget beside its tokens, for a tower that is trained.
  int64_t frame_overhead = 0;
  /// If set, batches have features from it in place of pixels. It holds `frames` of each video.
  std::shared_ptr<const FeatureCache> cache;

  Segment segment(bool is_video) const {
    return is_video ? Segment::video(frames, cells.rows, cells.columns)
                    : Segment::image(cells.rows, cells.columns);
  }
};

/// Means over evenly spread records.
struct SampleStatistics {
  int64_t records = 0;
  double tokens = 0;
  double targets = 0;
  double frames = 0;
  /// The fractions of records whose replies the context length truncates in part, and entirely.
  double cut = 0;
  double lost = 0;
  /// Of any one record.
  int64_t most_tokens = 0;
  int64_t most_frames = 0;
};

/// A batch packs its samples into one row, so it has no padding. Its tensors are
///   ids                 int64, the text's tokens
///   pixels              uint8 [frames, height, width, 3]; absent without media
///   features            [frames * cells, tower's width], in place of `pixels` with a cache
///   predicting, targets int64, as in `Sequence`, and `owners`: the sample that each belongs to
///   draws               int64 [1, tokens]: a number for each token, to key its dropout
/// and it counts `tokens` and `targets`. One without targets has neither tensors nor a layout.
class ConversationSamples final : public SampleSource {
 public:
  ConversationSamples(ConversationDataset data, std::string split, Chat chat, SampleFormat format,
                      int64_t most = INT64_MAX);

  int64_t size() const override { return count_; }
  int64_t length(int64_t index) const override;
  Batch load(std::span<const SampleRef> samples) const override;

  /// How many frames a sample shows of each of the data set's media, and the `pixels` of the media
  /// [first, end), with their frames in order.
  std::vector<int32_t> frames_of_media() const;
  at::Tensor pixels_of_media(int64_t first, int64_t end) const;

  /// Reads no frame.
  SampleStatistics survey(int64_t most) const;
  /// By record: for each of its targets, the other tokens with which a valid answer goes on from
  /// there. Valid are the answers that these records give to the same question. A record is left
  /// out unless it has one reply, and its question 2 to 16 different answers.
  std::map<int64_t, std::vector<std::vector<int64_t>>> rival_tokens() const;
  std::string kind(int64_t index) const { return data_.record(split_, index).kind; }

 private:
  Sequence sequence_of(const ConversationRecord& record) const;
  void add_frames(int64_t medium, std::vector<Image>& frames) const;

  ConversationDataset data_;
  std::string split_;
  Chat chat_;
  SampleFormat format_;
  int64_t count_;
};

/// uint8 [frames, height, width, 3] of images that have one size.
at::Tensor stack_frames(std::span<const Image> frames);

/// Puts frames into the order that `number` fixes.
void shuffle_frames(std::span<Image> frames, uint64_t number);

}  // namespace phasor
