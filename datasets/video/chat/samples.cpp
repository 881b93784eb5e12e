#include "datasets/video/chat/samples.h"

#include <ATen/ATen.h>

#include "datasets/image/augment/crops.h"
#include "datasets/image/codecs/codec.h"
#include "platform/core/error.h"
#include "platform/core/random.h"

namespace phasor {
namespace {

/// More than a sample has tokens.
constexpr int64_t kDropoutCountersPerSample = int64_t{1} << 21;

/// The middle of part `index` of `parts` equal ones.
int64_t middle_of_part(int64_t index, int64_t parts, int64_t all) {
  return ((2 * index) + 1) * all / (2 * parts);
}

template <class Frame>
void shuffle_by_number(std::span<Frame> frames, uint64_t number) {
  const RandomKey key = RandomKey(number).with("frames");
  for (size_t left = frames.size(); left > 1; --left)
    std::swap(frames[left - 1], frames[key.below(left, left)]);
}

// at::cat would copy with a team of OpenMP threads for each of the loader's threads.
at::Tensor join_features(const std::vector<at::Tensor>& frames) {
  const at::Tensor& one = frames.front();
  at::Tensor all = at::empty({std::ssize(frames) * one.size(0), one.size(1)}, one.options());
  auto* next = static_cast<char*>(all.data_ptr());
  for (const at::Tensor& frame : frames)
    next = std::copy_n(static_cast<const char*>(frame.const_data_ptr()), frame.nbytes(), next);
  return all;
}

int64_t frames_shown(const Sequence& sequence) {
  int64_t frames = 0;
  for (const Segment& segment : sequence.segments)
    frames += segment.kind == TokenKind::Text ? 0 : segment.frames;
  return frames;
}

}  // namespace

at::Tensor stack_frames(std::span<const Image> frames) {
  const auto [rows, columns] = frames.front().size();
  at::Tensor pixels = at::empty({std::ssize(frames), rows, columns, 3}, at::kByte);
  auto* next = pixels.data_ptr<uint8_t>();
  for (const Image& frame : frames) next = std::ranges::copy(frame.bytes(), next).out;
  return pixels;
}

void shuffle_frames(std::span<Image> frames, uint64_t number) { shuffle_by_number(frames, number); }

ConversationSamples::ConversationSamples(ConversationDataset data, std::string split, Chat chat,
                                         SampleFormat format, int64_t most)
    : data_(std::move(data)),
      split_(std::move(split)),
      chat_(std::move(chat)),
      format_(std::move(format)),
      count_(std::min(most, data_.records(split_))) {}

Sequence ConversationSamples::sequence_of(const ConversationRecord& record) const {
  std::vector<Segment> media;
  media.reserve(record.media.size());
  for (const int64_t medium : record.media)
    media.push_back(format_.segment(data_.is_video(medium)));
  try {
    return training_sequence(chat_.encode(record.turns), media, format_.length);
  } catch (const UserError& error) {
    fail("the record \"{:.200}\" of {}: {}", record.id, split_, error.what());
  }
}

void ConversationSamples::add_frames(int64_t medium, std::vector<Image>& frames) const {
  const StoredMedium stored = data_.medium(medium);
  const int64_t count = format_.segment(stored.is_video).frames;
  for (int64_t frame = 0; frame < count; ++frame) {
    frames.push_back(
        evaluation_crop(stored.frames[middle_of_part(frame, count, std::ssize(stored.frames))],
                        format_.images.size(), format_.images));
  }
}

std::vector<int32_t> ConversationSamples::frames_of_media() const {
  std::vector<int32_t> frames;
  for (const bool is_video : data_.which_are_videos())
    frames.push_back(static_cast<int32_t>(format_.segment(is_video).frames));
  return frames;
}

at::Tensor ConversationSamples::pixels_of_media(int64_t first, int64_t end) const {
  std::vector<Image> frames;
  for (int64_t medium = first; medium < end; ++medium) add_frames(medium, frames);
  return stack_frames(frames);
}

int64_t ConversationSamples::length(int64_t index) const {
  const Sequence sequence = sequence_of(data_.record(split_, index));
  return sequence.tokens() + (format_.frame_overhead * frames_shown(sequence));
}

Batch ConversationSamples::load(std::span<const SampleRef> samples) const {
  std::vector<Segment> row;
  std::vector<Image> frames;
  std::vector<at::Tensor> features;  // of each frame
  std::map<std::string, std::vector<int64_t>> numbers;
  std::vector<int64_t> positions;
  std::vector<int64_t>& draws = numbers["draws"];
  for (const SampleRef& sample : samples) {
    const ConversationRecord record = data_.record(split_, sample.index);
    Sequence sequence = sequence_of(record);
    positions.push_back(sample.position);
    if (sequence.targets.empty()) continue;
    sequence.segments.front().starts_sample = !row.empty();
    std::ranges::copy(sequence.segments, std::back_inserter(row));
    std::ranges::copy(sequence.ids, std::back_inserter(numbers["ids"]));
    std::ranges::copy(sequence.targets, std::back_inserter(numbers["targets"]));
    for (const int64_t token : sequence.predicting) {
      numbers["predicting"].push_back(std::ssize(draws) + token);
      numbers["owners"].push_back(std::ssize(positions) - 1);
    }
    for (int64_t token = 0, count = sequence.tokens(); token < count; ++token)
      draws.push_back((sample.position * kDropoutCountersPerSample) + token);
    for (const int64_t medium : sequence.media) {
      const size_t before = frames.size() + features.size();
      if (format_.cache) {
        std::ranges::move(format_.cache->read(record.media[medium]).unbind(),
                          std::back_inserter(features));
        if (format_.shuffles_frames)
          shuffle_by_number(std::span(features).subspan(before), sample.index);
      } else {
        add_frames(record.media[medium], frames);
        if (format_.shuffles_frames)
          shuffle_frames(std::span(frames).subspan(before), sample.index);
      }
    }
  }
  Batch batch{
      .positions = at::tensor(positions),
      .counts = {{"tokens", std::ssize(draws)}, {"targets", std::ssize(numbers["targets"])}}};
  if (row.empty()) return batch;
  batch.layout.samples = {row};
  for (const auto& [name, values] : numbers) batch.tensors[name] = at::tensor(values);
  batch.tensors["draws"].unsqueeze_(0);
  if (!frames.empty()) batch.tensors["pixels"] = stack_frames(frames);
  if (!features.empty()) batch.tensors["features"] = join_features(features);
  return batch;
}

std::map<int64_t, std::vector<std::vector<int64_t>>> ConversationSamples::rival_tokens() const {
  constexpr size_t kMostValidAnswers = 16;
  using Ids = std::vector<int64_t>;
  std::map<Ids, std::map<Ids, std::vector<int64_t>>> records;  // by question and answer
  for (int64_t index = 0; index < count_; ++index) {
    const ConversationRecord record = data_.record(split_, index);
    Sequence sequence = sequence_of(record);
    if (sequence.targets.empty() || sequence.is_cut ||
        std::ranges::count(record.turns, Role::Assistant, &Turn::role) != 1)
      continue;
    sequence.ids.resize(sequence.ids.size() + 1 - sequence.targets.size());
    records[sequence.ids][sequence.targets].push_back(index);
  }
  std::map<int64_t, std::vector<Ids>> rivals;
  for (const auto& [question, answers] : records) {
    if (answers.size() < 2 || answers.size() > kMostValidAnswers) continue;
    for (const auto& [answer, indices] : answers) {
      std::vector<Ids> by_target(answer.size());
      for (const auto& [other, unused] : answers) {
        const auto [own, theirs] = std::ranges::mismatch(answer, other);
        if (own != answer.end() && theirs != other.end())
          by_target[own - answer.begin()].push_back(*theirs);
      }
      for (const int64_t index : indices) rivals[index] = by_target;
    }
  }
  return rivals;
}

SampleStatistics ConversationSamples::survey(int64_t most) const {
  SampleStatistics sums{.records = std::min(most, count_)};
  const double share = 1 / static_cast<double>(std::max<int64_t>(1, sums.records));
  for (int64_t i = 0; i < sums.records; ++i) {
    const Sequence sequence =
        sequence_of(data_.record(split_, middle_of_part(i, sums.records, count_)));
    sums.tokens += share * static_cast<double>(sequence.tokens());
    sums.targets += share * static_cast<double>(sequence.targets.size());
    const int64_t frames = frames_shown(sequence);
    sums.frames += share * static_cast<double>(frames);
    sums.most_tokens = std::max(sums.most_tokens, sequence.tokens());
    sums.most_frames = std::max(sums.most_frames, frames);
    sums.cut += sequence.is_cut ? share : 0;
    sums.lost += sequence.targets.empty() ? share : 0;
  }
  return sums;
}

}  // namespace phasor
