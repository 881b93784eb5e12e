#include "datasets/video/chat/sequence.h"

namespace phasor {

int64_t Sequence::tokens() const {
  int64_t count = 0;
  for (const Segment& segment : segments) count += segment.tokens();
  return count;
}

Sequence prompt_sequence(std::span<const int32_t> ids, std::span<const Segment> media) {
  Sequence sequence;
  std::vector<Segment>& segments = sequence.segments;
  for (const int32_t id : ids) {
    if (id < 0) {
      segments.push_back(media[sequence.media.emplace_back(-1 - id)]);
      continue;
    }
    if (segments.empty() || segments.back().kind != TokenKind::Text)
      segments.push_back(Segment::text(0));
    ++segments.back().columns;
    sequence.ids.push_back(id);
  }
  return sequence;
}

Sequence training_sequence(const ChatTokens& tokens, std::span<const Segment> media,
                           int64_t limit) {
  std::vector<int64_t> predicting;
  std::vector<int64_t> targets;
  size_t needed = 0;
  bool is_cut = false;
  int64_t before = 0;
  for (size_t i = 0; i < tokens.ids.size() && !is_cut; ++i) {
    const int32_t id = tokens.ids[i];
    if (tokens.supervised[i] != 0 && before > limit) {
      is_cut = true;
    } else if (tokens.supervised[i] != 0 && before > 0) {
      predicting.push_back(before - 1);
      targets.push_back(id);
      needed = i;
    }
    before += id < 0 ? media[-1 - id].tokens() : 1;
  }
  Sequence sequence = prompt_sequence(std::span(tokens.ids).first(needed), media);
  sequence.predicting = std::move(predicting);
  sequence.targets = std::move(targets);
  sequence.is_cut = is_cut;
  return sequence;
}

}  // namespace phasor
