#include "launch/tasks/text/perplexity/judge.h"

#include <ATen/ATen.h>

#include "checkpoints/manifest.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/checksum.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

/// In nats: a key token's loss is below the first, and a short context adds over the second.
constexpr double kMostLongLoss = 2;
constexpr double kLeastGain = 2;
/// So many targets share a short context: 1,024 for one of 4,096.
constexpr int64_t kContextPerBlock = 4;

std::vector<std::string> texts_of_tokens(const Tokenizer& tokenizer,
                                         const std::vector<int32_t>& ids) {
  std::vector<std::string> texts;
  texts.reserve(ids.size());
  for (const int32_t id : ids) texts.push_back(text_of_token(tokenizer, id));
  return texts;
}

std::string joined(const std::vector<std::string>& texts) {
  return fmt::to_string(fmt::join(texts, ""));
}

/// Without the bytes of a character that was cut through.
std::string_view whole_characters(std::string_view text) {
  size_t end = 0;
  for (std::string_view rest = text; !rest.empty();) {
    if (take_character(rest).code >= 0) end = text.size() - rest.size();
  }
  return text.substr(0, end);
}

}  // namespace

std::vector<bool> carry_marks(const std::vector<std::string>& from, const std::vector<bool>& marks,
                              const std::vector<std::string>& to) {
  std::vector<bool> of_theirs;
  for (size_t token = 0; token < from.size(); ++token)
    of_theirs.resize(of_theirs.size() + from[token].size(), marks[token]);
  const std::string text = joined(to);
  const std::vector<std::string> theirs = split(joined(from), '\n');
  const std::vector<std::string> ours = split(whole_characters(text), '\n');
  std::vector<bool> of_ours(text.size());
  for (size_t line = 0, their_end = 0, our_end = 0; line < std::min(theirs.size(), ours.size());
       ++line) {
    their_end += theirs[line].size() + 1;
    our_end += ours[line].size() + 1;
    // SentencePiece puts a space before the first.
    if (!theirs[line].ends_with(ours[line])) continue;
    for (size_t back = 1; back <= ours[line].size() + 1; ++back) {
      if (their_end - back < of_theirs.size() && our_end - back < of_ours.size())
        of_ours[our_end - back] = of_theirs[their_end - back];
    }
  }
  std::vector<bool> carried;
  auto first = of_ours.begin();
  for (const std::string& token : to) {
    const auto end = first + std::ssize(token);
    carried.push_back(!token.empty() && std::find(first, end, false) == end);
    first = end;
  }
  return carried;
}

Judge::Judge(const Config& config, const fs::path& path, const TokenTexts& documents,
             const std::string& tokenizer, int64_t short_context)
    : stored_(std::make_unique<DeclaredModel>(usable_checkpoint(path))),
      documents_(documents),
      short_context_(short_context),
      checksum_(
          checksum_of(fmt::format("{} {}", checkpoint_checksum(stored_->folder), short_context))) {
  if (stored_->config.task.task != "text") config.refuse("eval.judge", "is not a text model");
  const std::string own = stored_->checkpoint.file(kTokenizerFile);
  if (own.empty() || tokenizer.empty()) {
    config.refuse("eval.judge", fmt::format("needs a tokenizer, and {} data was prepared without "
                                            "--tokenizer",
                                            own.empty() ? "its" : "the"));
  }
  ours_ = make_tokenizer(tokenizer, "the run's tokenizer");
  if (!same_tokenizer(own, tokenizer, ours_->vocabulary_size()))
    theirs_ = make_tokenizer(own, stored_->folder.string());
  for (int64_t index = 0; index < documents.count; ++index)
    longest_ = std::max(longest_, std::ssize(translate(document(index))) - 1);
  if (const auto reason = model().encoding().refuses(Layout::text(longest_))) {
    config.refuse("eval.judge", fmt::format("cannot read documents of {} of its tokens: {}; lower "
                                            "eval.document_length",
                                            longest_, *reason));
  }
  if (short_context >= longest_) {
    config.refuse("eval.judge_context",
                  fmt::format("leaves no far context in documents of {} of the judge's tokens; set "
                              "it below that",
                              longest_));
  }
}

std::vector<int32_t> Judge::document(int64_t index) const {
  return documents_.read(index * (documents_.targets + 1), documents_.targets + 1);
}

std::vector<int32_t> Judge::translate(const std::vector<int32_t>& document) const {
  std::vector<int32_t> ids(document.begin() + 1, document.end());
  if (theirs_) {
    const std::string text = joined(texts_of_tokens(*ours_, ids));
    ids = theirs_->encode(as_valid_utf8(whole_characters(text)));
  }
  const int32_t usual = (theirs_ ? theirs_ : ours_)->end_of_text();
  ids.insert(ids.begin(), stored_->checkpoint.state.value("prompt_start", usual));
  return ids;
}

uint64_t Judge::peak_bytes(const Hardware& hardware, int64_t tokens_per_pass) const {
  if (!stored_) return 0;
  return (model().parameters().count() * at::elementSize(hardware.precision)) +
         text_pass_bytes(model(), hardware, 1, std::max(longest_, tokens_per_pass), 0);
}

at::Tensor Judge::keys_of(int64_t index, int64_t tokens_per_pass) const {
  const std::vector<int32_t> original = document(index);
  const std::vector<int32_t> ids = translate(original);
  const TokenTexts text = texts_of(ids);
  if (text.targets <= short_context_) return at::zeros({std::ssize(original)}, at::kBool);
  const int64_t block = std::max<int64_t>(1, short_context_ / kContextPerBlock);
  const int64_t window = std::min(short_context_ + block - 1, text.targets);
  const at::Tensor far = token_losses(model(), text, {text.targets}, tokens_per_pass);
  const at::Tensor near = token_losses(
      model(), text, {.length = window, .stride = block, .context = short_context_ - 1},
      tokens_per_pass);
  at::Tensor keys = (near - far > kLeastGain) & (far < kMostLongLoss);
  if (!theirs_) return keys;
  const std::span marks(keys.data_ptr<bool>(), ids.size());
  std::vector<std::string> pieces = texts_of_tokens(*theirs_, ids);
  pieces.front().clear();
  const std::vector<bool> carried =
      carry_marks(pieces, {marks.begin(), marks.end()}, texts_of_tokens(*ours_, original));
  return at::tensor(std::vector<int64_t>(carried.begin(), carried.end())).gt(0);
}

at::Tensor Judge::key_tokens(const LanguageModel& tested, const TextEvaluation& evaluation,
                             const Communicator& ranks) const {
  // Every evaluation has this pass, since a paused one knows its passes by their order.
  const at::Tensor found = keys_.defined()
                               ? keys_.to(at::kLong)
                               : at::zeros({documents_.count, documents_.targets + 1}, at::kLong);
  const Lockstep& lockstep = evaluation.progress->lockstep();
  const EvalSteps steps{documents_.count, lockstep.data_ranks(ranks), "documents with the judge",
                        *evaluation.progress};
  const bool is_whole = for_each_eval_step(steps, Tally{{found}}, ranks, [&](int64_t done) {
    const int64_t index = done + lockstep.data_rank(ranks);
    if (keys_.defined() || index >= documents_.count) return;
    if (!std::exchange(has_weights_, true)) {
      stored_->read_weights(
          tested.parameters().device(), tested.output().dtype(),
          {.context = model().encoding().refuses_split() ? nullptr : tested.context()});
    }
    found[index].copy_(keys_of(index, evaluation.tokens_per_pass));
  });
  if (!is_whole) return {};
  keys_ = sum_over_ranks(found, ranks).gt(0);
  stored_.reset();
  return keys_.flatten();
}

}  // namespace phasor
