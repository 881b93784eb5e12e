#pragma once

#include "datasets/video/chat/samples.h"
#include "launch/trainer/task/evaluation.h"
#include "models/video/video_model.h"

/// Scores on validation conversations. Each is null if paused, and collective.
namespace phasor {

/// `loss` and `tokens`; `accuracy` and `questions`, in all and by `kinds`. A record is right if
/// each of the assistant's tokens is the likeliest.
Json score_records(const VideoModel& model, const ConversationSamples& samples,
                   const EvalLoop& loop, const Communicator& ranks);

/// How the text after a record's one video spreads its attention over `frames` and over the cells
/// of a frame. It is empty if the loop has no such record.
Json measure_attention(const VideoModel& model, int64_t frames, EvalLoop loop,
                       const Communicator& ranks);

}  // namespace phasor
