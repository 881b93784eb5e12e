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

}  // namespace

at::Tensor stack_frames(std::span<const Image> frames) {
  const auto [rows, columns] = frames.front().size();
  at::Tensor pixels = at::empty({std::ssize(frames), rows, columns, 3}, at::kByte);
  auto* next = pixels.data_ptr<uint8_t>();
  for (const Image& frame : frames) next = std::ranges::copy(frame.bytes(), next).out;
  return pixels;
}

void shuffle_frames(std::span<Image> frames, uint64_t number) {
  const RandomKey key = RandomKey(number).with("frames");
  for (size_t left = frames.size(); left > 1; --left)
    std::swap(frames[left - 1], frames[key.below(left, left)]);
}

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

void ConversationSamples::add_frames(int64_t medium, int64_t index,
                                     std::vector<Image>& frames) const {
  const StoredMedium stored = data_.medium(medium);
  const int64_t count = format_.segment(stored.is_video).frames;
  for (int64_t frame = 0; frame < count; ++frame) {
    frames.push_back(
        evaluation_crop(stored.frames[middle_of_part(frame, count, std::ssize(stored.frames))],
                        format_.images.size(), format_.images));
  }
  if (format_.shuffles_frames) shuffle_frames(std::span(frames).last(count), index);
}

Batch ConversationSamples::load(std::span<const SampleRef> samples) const {
  std::vector<Segment> row;
  std::vector<Image> frames;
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
    for (const int64_t medium : sequence.media)
      add_frames(record.media[medium], sample.index, frames);
  }
  Batch batch{
      .positions = at::tensor(positions),
      .counts = {{"tokens", std::ssize(draws)}, {"targets", std::ssize(numbers["targets"])}}};
  if (row.empty()) return batch;
  batch.layout.samples = {row};
  for (const auto& [name, values] : numbers) batch.tensors[name] = at::tensor(values);
  batch.tensors["draws"].unsqueeze_(0);
  if (!frames.empty()) batch.tensors["pixels"] = stack_frames(frames);
  return batch;
}

SampleStatistics ConversationSamples::survey(int64_t most) const {
  SampleStatistics sums{.records = std::min(most, count_)};
  const double share = 1 / static_cast<double>(std::max<int64_t>(1, sums.records));
  for (int64_t i = 0; i < sums.records; ++i) {
    const Sequence sequence =
        sequence_of(data_.record(split_, middle_of_part(i, sums.records, count_)));
    sums.tokens += share * static_cast<double>(sequence.tokens());
    sums.targets += share * static_cast<double>(sequence.targets.size());
    int64_t frames = 0;
    for (const Segment& segment : sequence.segments)
      frames += segment.kind == TokenKind::Text ? 0 : segment.frames;
    sums.frames += share * static_cast<double>(frames);
    sums.most_tokens = std::max(sums.most_tokens, sequence.tokens());
    sums.most_frames = std::max(sums.most_frames, frames);
    sums.cut += sequence.is_cut ? share : 0;
    sums.lost += sequence.targets.empty() ? share : 0;
  }
  return sums;
}

}  // namespace phasor
