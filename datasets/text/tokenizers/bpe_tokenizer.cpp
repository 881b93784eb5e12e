#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include "datasets/text/tokenizers/bpe_definition.h"
#include "datasets/text/tokenizers/gpt2_words.h"
#include "datasets/text/tokenizers/word_cache.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

/// Takes a text through the steps of a definition. One thread uses it at a time.
class Encoder {
 public:
  Encoder(const BpeDefinition& definition, const MergeTable& merges)
      : definition_(&definition), merges_(&merges) {}

  std::vector<int32_t> encode(TextPlace place, std::string_view text) {
    place_ = place;
    ids_.reserve((text.size() / 3) + 8);
    const TextSteps& steps = definition_->steps;
    around_added(definition_->added_raw, text, [&](std::string_view raw) {
      const std::string changed =
          steps.normalizes() ? steps.normalized(raw, place_ == TextPlace::AfterText) : "";
      around_added(definition_->added_normalized, steps.normalizes() ? changed : raw,
                   [&](std::string_view plain) {
                     if (definition_->byte_fallback) {
                       add_run(marks_as_spaces(plain));
                     } else {
                       split(plain, 0);
                     }
                   });
    });
    return std::exchange(ids_, {});
  }

 private:
  /// Emits the added tokens in `text`, and hands what lies between them to `rest`.
  template <class Rest>
  void around_added(const AddedTokens& added, std::string_view text, const Rest& rest) {
    size_t done = 0;
    for (size_t at = 0; added.pattern && at < text.size();) {
      const auto [begin, end] = added.pattern->find(text, at);
      at = end;
      const auto token = added.ordinary.find(text.substr(begin, end - begin));
      if (token == added.ordinary.end()) continue;
      if (begin > done) rest(text.substr(done, begin - done));
      ids_.push_back(token->second);
      place_ = TextPlace::AfterToken;
      done = end;
    }
    if (done < text.size()) rest(text.substr(done));
  }

  void split(std::string_view text, size_t step) {
    if (step == definition_->steps.splitters.size()) {
      add_run(text);
      return;
    }
    const Splitter& splitter = definition_->steps.splitters[step];
    for (size_t at = 0; at < text.size();) {
      const auto [begin, end] = splitter.pattern.find(text, at);
      if (begin > at && !splitter.drops_gaps) split(text.substr(at, begin - at), step + 1);
      if (end > begin) split(text.substr(begin, end - begin), step + 1);
      at = end;
    }
  }

  void add_run(std::string_view text) {
    const TextPlace place = std::exchange(place_, TextPlace::AfterToken);
    const TextSteps::Prefix prefix = definition_->steps.prefix;
    const bool spaced = prefix == TextSteps::Prefix::All
                            ? place != TextPlace::AfterText
                            : prefix == TextSteps::Prefix::First && place == TextPlace::Start;
    if (spaced && !text.starts_with(' ')) {
      add_words(" " + std::string(text));
    } else {
      add_words(text);
    }
  }

  size_t word_length(std::string_view text) const {
    const TextSteps& steps = definition_->steps;
    if (steps.gpt2_words) {
      const size_t length = gpt2_words::ascii_match(text);
      return length > 0 ? length : steps.gpt2_words->find(text, 0).end;
    }
    if (steps.cuts_at_every_space) return std::min(text.find(' ', 1), text.size());
    if (!definition_->byte_fallback || definition_->merges_words) return text.size();
    // SentencePiece merges a whole text at once. Cutting it where no merge reaches across gives
    // the same tokens, and words that the cache can keep.
    return std::min(text.find(' ', text.find_first_not_of(' ')), text.size());
  }

  void add_words(std::string_view text) {
    while (!text.empty()) {
      const size_t length = word_length(text);
      const std::string_view word = text.substr(0, length);
      cache_.append(word, ids_, [&]() -> const std::vector<int32_t>& { return tokens_of(word); });
      text.remove_prefix(length);
    }
  }

  const std::vector<int32_t>& tokens_of(std::string_view word) {
    const auto whole = definition_->whole_words.find(word);
    if (whole != definition_->whole_words.end()) return word_ = {whole->second};
    word_.clear();
    if (definition_->byte_fallback) {
      spell_in_characters(word);
    } else {
      spell_in_bytes(word);
    }
    merges_->apply(word_);
    return word_;
  }

  void spell_in_bytes(std::string_view text) {
    for (const char byte : text) {
      const int32_t id = definition_->byte_ids.at(static_cast<uint8_t>(byte));
      if (id >= 0) word_.push_back(id);
    }
  }

  void spell_in_characters(std::string_view text) {
    while (!text.empty()) {
      const auto [code, bytes] = take_character(text);
      const auto known = definition_->character_ids.find(code);
      if (known == definition_->character_ids.end()) {
        spell_in_bytes(bytes);
      } else {
        word_.push_back(known->second);
      }
    }
  }

  const BpeDefinition* definition_;
  const MergeTable* merges_;
  WordCache cache_;
  TextPlace place_ = TextPlace::Start;
  std::vector<int32_t> ids_;
  std::vector<int32_t> word_;
};

class BpeTokenizer : public Tokenizer {
 public:
  explicit BpeTokenizer(BpeDefinition definition)
      : definition_(std::move(definition)), merges_(definition_.merges) {}

  std::vector<int32_t> encode_at(TextPlace place, std::string_view text) const override {
    require_utf8(text, "the text to tokenize");
    std::unique_ptr<Encoder> encoder = take_encoder();
    std::vector<int32_t> ids = encoder->encode(place, text);
    const std::scoped_lock lock(mutex_);
    idle_.emplace_back(std::this_thread::get_id(), std::move(encoder));
    return ids;
  }

  std::string decode(std::span<const int32_t> ids) const override {
    std::string text;
    for (const int32_t id : ids) {
      if (id >= 0 && id < vocabulary_size()) text += definition_.token_bytes[id];
    }
    return text;
  }

  int64_t vocabulary_size() const override { return std::ssize(definition_.token_bytes); }
  int32_t end_of_text() const override { return definition_.end_of_text; }
  bool ends_text(int32_t id) const override { return std::ranges::count(definition_.ends, id) > 0; }

  std::optional<int32_t> token_named(std::string_view name) const override {
    const auto found = definition_.named.find(name);
    return found == definition_.named.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  using Idle = std::pair<std::thread::id, std::unique_ptr<Encoder>>;

  /// Prefers the one that this thread used last, whose words are in this core's cache.
  std::unique_ptr<Encoder> take_encoder() const {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Encoder>(definition_, merges_);
    auto chosen = std::ranges::find(idle_, std::this_thread::get_id(), &Idle::first);
    if (chosen == idle_.end()) chosen = idle_.begin();
    std::unique_ptr<Encoder> encoder = std::move(chosen->second);
    idle_.erase(chosen);
    return encoder;
  }

  BpeDefinition definition_;
  MergeTable merges_;
  mutable std::mutex mutex_;
  mutable std::vector<Idle> idle_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_bpe_tokenizer(BpeDefinition definition) {
  return std::make_unique<BpeTokenizer>(std::move(definition));
}

}  // namespace phasor
