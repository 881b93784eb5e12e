#include "datasets/tokenizers/bpe_definition.h"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <unordered_map>

#include "datasets/io/bytes.h"
#include "datasets/tokenizers/gpt2_words.h"
#include "datasets/tokenizers/nfc.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kMaxVocabulary = int64_t{1} << 22;
constexpr std::array<std::string_view, 5> kEndOfTextNames{"<|endoftext|>", "<|end_of_text|>",
                                                          "<｜end▁of▁sentence｜>", "</s>", "<eos>"};

/// The member `key`; null if there is none.
const Json& member(const Json& object, const char* key) {
  static const Json none;
  return object.contains(key) ? object[key] : none;
}

bool is_set(const Json& value) {
  return !value.is_null() && value != false && value != Json("") && value != 0;
}

/// The vocabulary spells each byte as a visible character: itself if it is one in Latin-1, and
/// otherwise the next free one from U+0100 on. A token with other characters gives nothing.
std::string spelled_bytes(std::string_view token) {
  static const std::map<int32_t, char> bytes_by_code = [] {
    std::map<int32_t, char> table;
    int32_t next_free = 0x100;
    for (int32_t byte = 0; byte < 0x100; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      table[visible ? byte : next_free++] = static_cast<char>(byte);
    }
    return table;
  }();
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    int32_t code = 0;
    const auto length = utf8proc_iterate(unsigned_data(rest), std::ssize(rest), &code);
    const auto byte = bytes_by_code.find(code);
    if (byte == bytes_by_code.end()) return {};
    bytes += byte->second;
    rest.remove_prefix(length);
  }
  return bytes;
}

class Parser {
 public:
  explicit Parser(std::string_view origin) : origin_(origin) {}

  BpeDefinition parse(const Json& json) && {
    const Json& model = json.at("model");
    check_model(model);
    read_normalizer(member(json, "normalizer"));
    read_pre_tokenizer(member(json, "pre_tokenizer"));
    if (!byte_level_) refuse("BPE without a ByteLevel pre-tokenizer");
    read_vocabulary(model);
    read_merges(model.at("merges"));
    const Json& added = member(json, "added_tokens");
    result_.added_raw = read_added(added, /*normalized=*/false);
    result_.added_normalized = read_added(added, /*normalized=*/true);
    result_.end_of_text = find_end_of_text(added);
    return std::move(result_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail("{}: {} is not supported; Phasor reads byte-level BPE tokenizers, such as GPT-2's",
         origin_, what);
  }

  void check_model(const Json& model) const {
    // Early files name no type.
    const std::string guess = model.contains("merges")       ? "BPE"
                              : model.at("vocab").is_array() ? "Unigram"
                                                             : "WordPiece";
    const std::string type = model.value("type", guess);
    if (type != "BPE") refuse("the model " + type);
    for (const char* option :
         {"byte_fallback", "dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
      if (is_set(member(model, option))) refuse(fmt::format("the BPE option {}", option));
    }
  }

  void read_normalizer(const Json& step) {
    if (step.is_null()) return;
    const std::string type = step.at("type");
    if (type == "Sequence") {
      for (const Json& inner : step.at("normalizers")) read_normalizer(inner);
    } else if (type == "NFC") {
      result_.nfc = true;
    } else {
      refuse("the normalizer " + type);
    }
  }

  void read_pre_tokenizer(const Json& step) {
    if (step.is_null()) return;
    const std::string type = step.at("type");
    if (byte_level_) refuse(fmt::format("the pre-tokenizer {} after ByteLevel", type));
    if (type == "Sequence") {
      for (const Json& inner : step.at("pretokenizers")) read_pre_tokenizer(inner);
    } else if (type == "ByteLevel") {
      byte_level_ = true;
      result_.prefix_space = step.at("add_prefix_space");
      if (step.value("use_regex", true)) result_.gpt2_words.emplace(gpt2_words::kPattern, origin_);
    } else if (type == "Digits") {
      const bool single = step.at("individual_digits");
      result_.splitters.push_back({Regex(single ? R"(\p{N})" : R"(\p{N}+)", origin_)});
    } else if (type == "Split") {
      read_split(step);
    } else {
      refuse("the pre-tokenizer " + type);
    }
  }

  void read_split(const Json& step) {
    const std::string behavior = step.at("behavior");
    const bool drops_gaps = behavior == "Removed" && is_set(member(step, "invert"));
    if (behavior != "Isolated" && !drops_gaps) refuse("the Split behavior " + behavior);
    const Json& pattern = step.at("pattern");
    const std::string text = pattern.contains("Regex")
                                 ? pattern["Regex"].get<std::string>()
                                 : Regex::escape(pattern.at("String").get<std::string>());
    result_.splitters.push_back({Regex(text, origin_), drops_gaps});
  }

  int32_t define(const Json& number, std::string bytes) {
    if (!number.is_number_unsigned() || number.get<uint64_t>() >= kMaxVocabulary) {
      fail("{}: expected token ids below {}, found {}", origin_, kMaxVocabulary, number.dump());
    }
    const int32_t id = number;
    if (id >= std::ssize(result_.token_bytes)) result_.token_bytes.resize(id + 1);
    result_.token_bytes[id] = std::move(bytes);
    return id;
  }

  void read_vocabulary(const Json& model) {
    const bool ignore_merges = is_set(member(model, "ignore_merges"));
    result_.byte_ids.fill(-1);
    for (const auto& [token, number] : model.at("vocab").items()) {
      const std::string bytes = spelled_bytes(token);
      const int32_t id = ids_[token] = define(number, bytes.empty() ? token : bytes);
      if (bytes.size() == 1) result_.byte_ids.at(static_cast<uint8_t>(bytes[0])) = id;
      if (ignore_merges) result_.whole_words[bytes] = id;
    }
    if (is_set(member(model, "unk_token"))) {
      const auto lacks = [&](uint8_t byte) { return result_.byte_ids.at(byte) < 0; };
      // UTF-8 never holds C0, C1, or F5 and above.
      for (uint8_t byte = 0; byte < 0xF5; ++byte) {
        if (byte != 0xC0 && byte != 0xC1 && lacks(byte)) refuse("unk_token for missing bytes");
      }
    }
  }

  void read_merges(const Json& merges) {
    for (const Json& merge : merges) {
      std::array<std::string, 2> pair;
      if (merge.is_string()) {
        const std::string line = merge;
        if (line.starts_with("#version")) continue;
        const size_t space = line.find(' ');
        pair = {line.substr(0, space), space == std::string::npos ? "" : line.substr(space + 1)};
      } else {
        merge.get_to(pair);
      }
      const auto id_of = [&](const std::string& token) {
        const auto found = ids_.find(token);
        if (found == ids_.end()) {
          fail("{}: the merge {} needs \"{}\", which is not in the vocabulary", origin_,
               merge.dump(), token);
        }
        return found->second;
      };
      result_.merges.push_back({id_of(pair[0]), id_of(pair[1]), id_of(pair[0] + pair[1])});
    }
  }

  AddedTokens read_added(const Json& tokens, bool normalized) {
    AddedTokens added;
    std::vector<std::string> names;
    for (const Json& token : tokens) {
      if (is_set(member(token, "normalized")) != normalized) continue;
      const std::string content = token.at("content");
      const int32_t id = ids_[content] = define(token.at("id"), content);
      if (content.empty()) continue;
      names.push_back(normalized && result_.nfc ? to_nfc(content) : content);
      if (is_set(member(token, "special"))) continue;
      for (const char* option : {"lstrip", "rstrip", "single_word"}) {
        if (is_set(member(token, option))) {
          refuse(fmt::format("{} on the added token \"{}\"", option, content));
        }
      }
      added.ordinary[names.back()] = id;
    }
    if (added.ordinary.empty()) return added;
    // The longest match wins. Special tokens take part, since nothing is found inside them.
    std::ranges::sort(names, std::greater<>(), &std::string::size);
    std::ranges::transform(names, names.begin(), Regex::escape);
    added.pattern.emplace(fmt::to_string(fmt::join(names, "|")), origin_);
    return added;
  }

  int32_t find_end_of_text(const Json& added) const {
    for (const std::string_view name : kEndOfTextNames) {
      const auto named = [&](const Json& token) { return token.at("content") == name; };
      if (std::ranges::any_of(added, named)) return ids_.at(std::string(name));
    }
    for (const Json& token : added) {
      if (is_set(member(token, "special"))) return token.at("id");
    }
    const auto plain = ids_.find(std::string(kEndOfTextNames[0]));
    if (plain != ids_.end()) return plain->second;
    fail("{}: expected a special token to put between documents, such as {}, found none", origin_,
         kEndOfTextNames[0]);
  }

  std::string_view origin_;
  BpeDefinition result_;
  std::unordered_map<std::string, int32_t> ids_;
  bool byte_level_ = false;
};

}  // namespace

BpeDefinition parse_bpe_definition(const Json& json, std::string_view origin) {
  try {
    return Parser(origin).parse(json);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail("{}: expected a Hugging Face tokenizer.json: {}", origin,
         reason.substr(reason.find("] ") + 2));
  }
}

}  // namespace phasor
