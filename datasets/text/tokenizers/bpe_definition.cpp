#include "datasets/text/tokenizers/bpe_definition.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <unordered_set>

#include "datasets/text/tokenizers/definition_json.h"
#include "platform/core/error.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

constexpr int64_t kMaxVocabulary = int64_t{1} << 22;
constexpr std::array<std::string_view, 5> kEndOfTextNames{"<|endoftext|>", "<|end_of_text|>",
                                                          "<｜end▁of▁sentence｜>", "</s>", "<eos>"};
constexpr std::array<std::string_view, 2> kEndOfTurnNames{"<|im_end|>", "<|eot_id|>"};

/// A token with other characters than those of bytes gives nothing.
std::string spelled_bytes(std::string_view token) {
  static const std::map<int32_t, char> bytes_by_code = [] {
    std::map<int32_t, char> table;
    for (size_t byte = 0; byte < kByteCharacters.size(); ++byte)
      table[kByteCharacters.at(byte)] = static_cast<char>(byte);
    return table;
  }();
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto byte = bytes_by_code.find(take_character(rest).code);
    if (byte == bytes_by_code.end()) return {};
    bytes += byte->second;
  }
  return bytes;
}

class Parser {
 public:
  explicit Parser(std::string_view origin) : origin_(origin) {}

  BpeDefinition parse(const Json& json) && {
    const Json& model = json.at("model");
    check_model(model);
    result_.byte_fallback = has_option(model, "byte_fallback");
    result_.steps = parse_text_steps(json, result_.byte_fallback, origin_);
    result_.byte_ids.fill(-1);
    if (result_.byte_fallback) {
      read_pieces(model);
    } else {
      read_vocabulary(model);
    }
    read_merges(model.at("merges"));
    const Json& added = member_or_null(json, "added_tokens");
    result_.added_raw = read_added(added, /*normalized=*/false);
    result_.added_normalized = read_added(added, /*normalized=*/true);
    result_.end_of_text = find_end_of_text(added);
    result_.ends = {result_.end_of_text};
    add_ends(kEndOfTextNames);
    add_ends(kEndOfTurnNames);
    // Where a vocabulary has "<" and "s>", converters write a merge that turns text into <s>.
    if (result_.byte_fallback)
      std::erase_if(result_.merges, [&](const Merge& m) { return special_.contains(m.merged); });
    return std::move(result_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const { refuse_tokenizer(origin_, what); }

  void check_model(const Json& model) const {
    // Early files name no type.
    const std::string guess = model.contains("merges")       ? "BPE"
                              : model.at("vocab").is_array() ? "Unigram"
                                                             : "WordPiece";
    const std::string type = model.value("type", guess);
    if (type != "BPE") refuse("the model " + type);
    for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
      if (has_option(model, option)) refuse(fmt::format("the BPE option {}", option));
    }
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
    const bool ignore_merges = has_option(model, "ignore_merges");
    for (const auto& [token, number] : model.at("vocab").items()) {
      const std::string bytes = spelled_bytes(token);
      const int32_t id = ids_[token] = define(number, bytes.empty() ? token : bytes);
      if (bytes.size() == 1) result_.byte_ids.at(static_cast<uint8_t>(bytes[0])) = id;
      if (ignore_merges) result_.whole_words[bytes] = id;
    }
    if (has_option(model, "unk_token")) {
      const auto lacks = [&](uint8_t byte) { return result_.byte_ids.at(byte) < 0; };
      // UTF-8 never holds C0, C1, or F5 and above.
      for (uint8_t byte = 0; byte < 0xF5; ++byte) {
        if (byte != 0xC0 && byte != 0xC1 && lacks(byte)) refuse("unk_token for missing bytes");
      }
    }
  }

  void read_pieces(const Json& model) {
    if (has_option(model, "ignore_merges")) refuse("ignore_merges with byte_fallback");
    for (const auto& [token, number] : model.at("vocab").items()) {
      const std::string text = marks_as_spaces(token);
      const int32_t id = ids_[token] = define(number, text);
      if (text.empty() || token == " ") continue;
      std::string_view rest = text;
      const int32_t code = take_character(rest).code;
      if (rest.empty()) result_.character_ids[code] = id;
    }
    if (!result_.character_ids.contains(' '))
      refuse(fmt::format("byte_fallback without the token {}", kSpaceMark));
    for (int32_t byte = 0; byte < 0x100; ++byte) {
      const std::string name = fmt::format("<0x{:02X}>", byte);
      if (const auto found = ids_.find(name); found != ids_.end()) {
        result_.byte_ids.at(byte) = found->second;
        result_.token_bytes[found->second] = {static_cast<char>(byte)};
      } else if (byte >= 0x80 || !result_.character_ids.contains(byte)) {
        refuse("byte_fallback without the token " + name);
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
      if (!pair[0].ends_with(kSpaceMark) && pair[1].starts_with(kSpaceMark))
        result_.merges_words = true;
    }
  }

  AddedTokens read_added(const Json& tokens, bool normalized) {
    AddedTokens added;
    std::vector<std::string> names;
    for (const Json& token : tokens) {
      if (has_option(token, "normalized") != normalized) continue;
      const std::string content = token.at("content");
      const int32_t id = ids_[content] = define(token.at("id"), content);
      if (content.empty()) continue;
      result_.named[content] = id;
      names.push_back(normalized ? result_.steps.normalized(content) : content);
      if (has_option(token, "special")) {
        special_.insert(id);
        continue;
      }
      for (const char* option : {"lstrip", "rstrip", "single_word"}) {
        if (has_option(token, option)) {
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
    const auto& named = result_.named;
    if (result_.byte_fallback && named.contains("<s>")) return named.at("<s>");
    for (const std::string_view name : kEndOfTextNames) {
      if (const auto found = named.find(name); found != named.end()) return found->second;
    }
    for (const Json& token : added) {
      if (has_option(token, "special")) return token.at("id");
    }
    const auto plain = ids_.find(std::string(kEndOfTextNames[0]));
    if (plain != ids_.end()) return plain->second;
    fail("{}: expected a special token to put between documents, such as {}, found none", origin_,
         kEndOfTextNames[0]);
  }

  void add_ends(std::span<const std::string_view> names) {
    for (const std::string_view name : names) {
      if (const auto found = result_.named.find(name); found != result_.named.end())
        result_.ends.push_back(found->second);
    }
  }

  std::string_view origin_;
  BpeDefinition result_;
  std::unordered_map<std::string, int32_t> ids_;
  std::unordered_set<int32_t> special_;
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
