#include "models/language/cached_batch.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "platform/core/error.h"
#include "platform/device/transfer.h"

namespace phasor {

CachedBatch::CachedBatch(const LanguageModel& model, int64_t rows,
                         std::vector<std::vector<int64_t>> positions)
    : model_(&model), positions_(std::move(positions)), segments_(rows) {}

void CachedBatch::extend(int64_t row, const Segment& segment) {
  std::vector<Segment>& own = segments_.at(row);
  if (segment.kind == TokenKind::Text && !own.empty() && own.back().kind == TokenKind::Text) {
    own.back().columns += segment.columns;
  } else if (segment.tokens() > 0) {
    own.push_back(segment);
  }
}

Layout CachedBatch::layout() const {
  Layout layout{segments_};
  for (size_t row = 0; row < positions_.size(); ++row) {
    int64_t seen = 0;
    for (const Segment& segment : segments_[row]) {
      // Padding has the position of the nearest token.
      for (int64_t i = 0; i < segment.tokens(); ++i) {
        if (segment.kind != TokenKind::Padding) ++seen;
        layout.positions.push_back(positions_[row].at(std::max<int64_t>(0, seen - 1)));
      }
    }
  }
  return layout;
}

at::Tensor CachedBatch::run(const Forward& forward, bool only_last) {
  const at::NoGradGuard no_grad;
  const Layout all = layout();
  if (const auto reason = model_->encoding().refuses(all))
    fail("{} tokens: {}", all.tokens(), *reason);
  const Tokens tokens(all, model_->parameters().device(),
                      std::exchange(state_.tokens_seen, all.tokens()));
  Pass pass = only_last ? model_->new_pass(tokens, &state_) : Pass{tokens, &state_};
  at::Tensor hidden = forward(pass);
  if (!only_last) return hidden;
  if (!pass.split) return hidden.select(1, -1).clone(at::MemoryFormat::Contiguous);
  const at::Tensor ends = at::arange(1, rows() + 1, tokens.positions().options()) * all.tokens();
  return pick_rows(hidden, ends - 1, pass);
}

at::Tensor CachedBatch::run_padded(const TokenRows& ids, PaddingSide side) {
  TORCH_CHECK(std::ssize(ids) == rows(), "expected ids for each row");
  const int64_t length = std::ssize(*std::ranges::max_element(ids, {}, std::ranges::size));
  const at::Tensor padded = at::zeros({rows(), length}, at::kLong);
  for (int64_t row = 0; row < rows(); ++row) {
    const int64_t padding = length - std::ssize(ids[row]);
    const int64_t before = side == PaddingSide::Left ? padding : 0;
    TORCH_CHECK(before == 0 || state_.tokens_seen == 0, "only the first rows may differ in length");
    extend(row, Segment::padding(before));
    extend(row, Segment::text(length - padding));
    extend(row, Segment::padding(padding - before));
    std::ranges::copy(ids[row], padded.data_ptr<int64_t>() + (row * length) + before);
  }
  return run(
      [&](Pass& pass) { return model_->hidden(to_device(padded, pass.tokens.device()), pass); },
      /*only_last=*/side == PaddingSide::Left);
}

void CachedBatch::add(const TokenRows& ids) {
  TORCH_CHECK(std::ranges::none_of(ids, std::ranges::empty), "expected a token in each row");
  last_ = run_padded(ids, PaddingSide::Left);
}

void CachedBatch::add(std::span<const Segment> segments, const Forward& forward) {
  if (segments.empty()) return;
  for (int64_t row = 0; row < rows(); ++row) {
    for (const Segment& segment : segments) extend(row, segment);
  }
  last_ = run(forward, /*only_last=*/true);
}

at::Tensor CachedBatch::logits() const {
  const at::NoGradGuard no_grad;
  return model_->logits(last_);
}

at::Tensor CachedBatch::hidden_along(const TokenRows& ids) const {
  TORCH_CHECK(std::ranges::none_of(ids, std::ranges::empty), "expected a token in each row");
  TokenRows inputs = ids;
  for (std::vector<int32_t>& row : inputs) row.pop_back();
  if (std::ranges::all_of(inputs, std::ranges::empty)) return last_;
  const at::Tensor later = CachedBatch(*this).run_padded(inputs, PaddingSide::Right);
  std::vector<at::Tensor> parts;
  for (int64_t row = 0; row < rows(); ++row) {
    parts.push_back(last_.narrow(0, row, 1));
    parts.push_back(later[row].narrow(0, 0, std::ssize(inputs[row])));
  }
  return at::cat(parts);
}

}  // namespace phasor
