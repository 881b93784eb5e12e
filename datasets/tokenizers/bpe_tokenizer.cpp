#include "datasets/tokenizers/bpe_tokenizer.h"

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>

#include "datasets/io/utf8.h"
#include "datasets/tokenizers/gpt2_words.h"
#include "datasets/tokenizers/nfc.h"
#include "datasets/tokenizers/word_cache.h"

namespace phasor {
namespace {

/// Takes a text through the steps of a definition. One thread uses it at a time.
class Encoder {
 public:
  Encoder(const BpeDefinition& definition, const MergeTable& merges)
      : definition_(&definition), merges_(&merges) {}

  std::vector<int32_t> encode(std::string_view text) {
    ids_.reserve((text.size() / 3) + 8);
    around_added(definition_->added_raw, text, [&](std::string_view raw) {
      const std::string composed = definition_->nfc ? to_nfc(raw) : std::string();
      around_added(definition_->added_normalized, definition_->nfc ? composed : raw,
                   [&](std::string_view plain) { split(plain, 0); });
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
      done = end;
    }
    if (done < text.size()) rest(text.substr(done));
  }

  void split(std::string_view text, size_t step) {
    if (step == definition_->splitters.size()) {
      if (definition_->prefix_space && !text.starts_with(' ')) {
        add_words(" " + std::string(text));
      } else {
        add_words(text);
      }
      return;
    }
    const Splitter& splitter = definition_->splitters[step];
    for (size_t at = 0; at < text.size();) {
      const auto [begin, end] = splitter.pattern.find(text, at);
      if (begin > at && !splitter.drops_gaps) split(text.substr(at, begin - at), step + 1);
      if (end > begin) split(text.substr(begin, end - begin), step + 1);
      at = end;
    }
  }

  void add_words(std::string_view text) {
    const std::optional<Regex>& pattern = definition_->gpt2_words;
    while (!text.empty()) {
      size_t length = text.size();
      if (pattern) {
        length = gpt2_words::ascii_match(text);
        if (length == 0) length = pattern->find(text, 0).end;
      }
      const std::string_view word = text.substr(0, length);
      cache_.append(word, ids_, [&]() -> const std::vector<int32_t>& { return tokens_of(word); });
      text.remove_prefix(length);
    }
  }

  const std::vector<int32_t>& tokens_of(std::string_view word) {
    const auto whole = definition_->whole_words.find(word);
    if (whole != definition_->whole_words.end()) return word_ = {whole->second};
    word_.clear();
    for (const char byte : word) {
      const int32_t id = definition_->byte_ids.at(static_cast<uint8_t>(byte));
      if (id >= 0) word_.push_back(id);
    }
    merges_->apply(word_);
    return word_;
  }

  const BpeDefinition* definition_;
  const MergeTable* merges_;
  WordCache cache_;
  std::vector<int32_t> ids_;
  std::vector<int32_t> word_;
};

class BpeTokenizer : public Tokenizer {
 public:
  explicit BpeTokenizer(BpeDefinition definition)
      : definition_(std::move(definition)), merges_(definition_.merges) {}

  std::vector<int32_t> encode(std::string_view text) const override {
    require_utf8(text, "the text to tokenize");
    std::unique_ptr<Encoder> encoder = take_encoder();
    std::vector<int32_t> ids = encoder->encode(text);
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
