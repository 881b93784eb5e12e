#include "launch/tasks/video/video_samples.h"

#include "platform/ops/cross_entropy/cross_entropy.h"

namespace phasor {
namespace {

/// The total of `count` records that are larger than most, given the mean and the largest of one.
int64_t high_total(int64_t count, double mean, int64_t most) {
  return count * std::llround(mean + ((static_cast<double>(most) - mean) / std::sqrt(count)));
}

}  // namespace

void VideoSamples::open(const fs::path& folder) {
  const int64_t stored = data_.emplace(folder).frames();
  const auto check = [&](const char* key, int64_t frames) {
    if (frames > stored)
      config_.config.refuse(key, fmt::format("is more than the {} that {} holds of each video",
                                             stored, config_.task.data_path()));
  };
  check("data.frames", own_.frames);
  for (const int64_t frames : own_.eval.record_frames) check("eval.record_frames", frames);
}

std::shared_ptr<ConversationSamples> VideoSamples::of(const std::string& split, int64_t most,
                                                      int64_t frames, bool shuffles) const {
  return std::make_shared<ConversationSamples>(
      data_.value(), split, chat_,
      SampleFormat{own_.images, model_.cells(), frames, length_at(frames), shuffles,
                   model_.frame_overhead(), frames == own_.frames ? cache_ : nullptr},
      most);
}

uint64_t VideoSamples::frame_bytes() const {
  const int64_t features = own_.feature_cache ? feature_shape(at::kFloat).bytes() : 0;
  return std::max(3 * own_.images.size().area(), features);
}

uint64_t VideoSamples::bytes_of_row(const Hardware& hardware, int64_t tokens, int64_t targets,
                                    int64_t frames, ImageModel::Keeps keeps) const {
  const uint64_t logits = targets * model_.language().vocabulary() *
                          at::elementSize(hardware.precision) / hardware.context_ranks;
  return model_.activation_bytes(tokens, frames, hardware, keeps) +
         std::min<uint64_t>(logits, ops::default_chunk_bytes(hardware.device));
}

uint64_t VideoSamples::pass_bytes(const Hardware& hardware, const SampleStatistics& records,
                                  int64_t micro_batch, ImageModel::Keeps keeps) const {
  return bytes_of_row(hardware, high_total(micro_batch, records.tokens, records.most_tokens),
                      micro_batch * std::llround(records.targets),
                      high_total(micro_batch, records.frames, records.most_frames), keeps);
}

Packing VideoSamples::packing(const Hardware& hardware, const SampleStatistics& records,
                              int64_t micro_batch, int64_t share, ImageModel::Keeps keeps) const {
  const auto attending = [&](int64_t length) {
    return model_.language().activation_bytes(1, length, hardware, 0);
  };
  // Attention that holds a whole row's logits also computes them, so long rows waste time.
  if (attending(2 * own_.sequence_length) > 2 * attending(own_.sequence_length)) return {};
  const auto total = [&](double mean, int64_t most) {
    return std::min(micro_batch * most, high_total(share, mean, most));
  };
  const int64_t tokens = total(records.tokens, records.most_tokens);
  const uint64_t planned = micro_batch >= share
                               ? pass_bytes(hardware, records, micro_batch, keeps)
                               : bytes_of_row(hardware, tokens, tokens,
                                              total(records.frames, records.most_frames), keeps);
  const int64_t cells = model_.cells().area();
  const int64_t overhead = model_.frame_overhead();
  // The extremes are text alone and as many frames as fit, with logits for every token.
  const auto fits = [&](int64_t budget) {
    const int64_t frames = budget / (cells + overhead);
    return std::max(bytes_of_row(hardware, budget, budget, 0, keeps),
                    bytes_of_row(hardware, budget - (frames * overhead), budget, frames, keeps)) <=
           planned;
  };
  int64_t fitting = 0;
  for (int64_t step = int64_t{1} << 30; step > 0; step /= 2)
    fitting += fits(fitting + step) ? step : 0;
  return {fitting, planned};
}

}  // namespace phasor
