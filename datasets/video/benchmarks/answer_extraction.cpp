#include "datasets/video/benchmarks/answer_extraction.h"

#include <cctype>
#include <map>
#include <set>

#include "datasets/text/tokenizers/regex.h"
#include "platform/core/json.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

using OptionTexts = std::vector<std::string>;

/// `\K` starts the reported match at the letter.
struct ReplyPatterns {
  static Regex compiled(const std::string& pattern) { return {pattern, "reading replies"}; }

  Regex end_mark = compiled(R"(</s>|<\|[a-z_]{1,20}\|>)");
  Regex markup = compiled(R"([*`"$]+|</?answer>|\\boxed|\\text)");
  Regex bare = compiled(R"(\A[(\[{]?\K[A-Z](?=[)\]}.:,!]{0,2}\z))");
  Regex leading = compiled(
      R"(\A[(\[{]?\K(?:[A-Z](?=[)\]}.:]| {0,3}\r?$)|)"
      R"([A-Z](?=[,;] | - | \(| (?:because|since|as|which) )|[a-z](?=[)\]}]|[.:](?:\s|\z)|\z)))");
  Regex announcement = compiled(
      R"((?i)(?:answer|(?:best|correct|right) (?:option|choice))(?: (?:is|would be)(?!\p{L})\s{0,3}:?|\s{0,3}:)\s{0,8}(?:(?:option|choice) )?)");
  /// Followed by a word, a capital is a letter only where that word shows it: `A man` is none.
  Regex letter = compiled(
      R"((?<![\p{L}\p{N}'’.-])(?<!not )(?:(?<=[Oo]ption |[Cc]hoice )[A-Z](?![\p{L}\p{N}])|[A-Z](?![\p{L}\p{N}'’]|[-.]\p{L}| [\p{L}\p{N}])|[A-Z](?= (?:because|since|is (?:the )?(?:answer|best|correct|right)|(?:or|and) \(?[A-Z](?!\p{L})))))");
  Regex hedge = compiled(
      R"(\A\(?[A-Z]\)?(?:, ?| or | and |/)\(?[A-HJ-Z](?![\p{L}\p{N}'’]| \p{L}(?!r |nd )))");
  Regex sentence_end = compiled(R"([.!?](?=\s|\z)|(?<![:\s])\s{0,3}\n)");
  /// In lower case. A sentence with one of these may name an option without choosing it.
  Regex doubt = compiled(
      R"((?<!\p{L})(?:no|not|never|neither|nor|cannot|unable|without|or|if|whether)(?!\p{L})|n['’]t)");
};

const ReplyPatterns& reply_patterns() {
  static const ReplyPatterns patterns;
  return patterns;
}

std::string erased(std::string_view text, const Regex& pattern) {
  std::string kept;
  for (size_t from = 0; from < text.size();) {
    const Regex::Match match = pattern.find(text, from);
    kept += text.substr(from, match.begin - from);
    from = match.end;
  }
  return std::string(trim(kept));
}

std::string plain_reply(std::string_view reply) {
  return erased(without_end_marks(reply), reply_patterns().markup);
}

std::string plain_option(std::string_view option) {
  std::string plain = to_lower(plain_reply(option));
  while (plain.ends_with('.')) plain.pop_back();
  return plain;
}

/// The longest option that `text` starts with, up to the end of a clause.
std::optional<int64_t> leading_text(std::string_view text, const OptionTexts& options) {
  std::optional<int64_t> found;
  size_t longest = 0;
  for (int64_t index = 0; index < std::ssize(options); ++index) {
    const std::string option = plain_option(options[index]);
    if (option.size() <= longest || to_lower(text.substr(0, option.size())) != option) continue;
    const std::string_view rest = text.substr(option.size());
    const bool ends = rest.empty() || rest[0] == '\n' || rest[0] == '\r' ||
                      (std::string_view(".,;!").find(rest[0]) != std::string_view::npos &&
                       trim(rest.substr(1, 1)).empty());
    if (!ends) continue;
    found = index;
    longest = option.size();
  }
  return found;
}

std::optional<int64_t> option_at(std::string_view text, size_t at, const OptionTexts& options) {
  if (at >= text.size()) return std::nullopt;
  const int64_t index = std::toupper(static_cast<unsigned char>(text[at])) - 'A';
  return index >= 0 && index < std::ssize(options) ? std::optional(index) : std::nullopt;
}

/// The option that `text` opens with.
std::optional<int64_t> opening_option(std::string_view text, const OptionTexts& options) {
  const ReplyPatterns& patterns = reply_patterns();
  // A bare capital is a letter even where an option's text is one.
  if (const auto option = option_at(text, patterns.bare.find(text, 0).begin, options))
    return option;
  const bool is_capital = text[0] >= 'A' && text[0] <= 'Z';
  const auto lettered = option_at(text, patterns.leading.find(text, 0).begin, options);
  const auto spelt = leading_text(text, options);
  if (spelt && (!lettered || !is_capital || options[*spelt].size() > 2)) return spelt;
  if (patterns.hedge.find(text, 0).begin == 0) return std::nullopt;
  if (lettered || !is_capital || text.substr(1, 1) != " ") return lettered;
  const auto option = option_at(text, 0, options);
  return leading_text(text.substr(2), options) == option ? option : std::nullopt;
}

/// What `read` finds at the start of the reply, or else after the first `Answer:` that has any.
template <class Read>
std::optional<int64_t> opening_or_announced(std::string_view text, const Read& read) {
  for (size_t from = 0; from < text.size();
       from = reply_patterns().announcement.find(text, from).end) {
    if (const auto option = read(text.substr(from))) return option;
  }
  return std::nullopt;
}

/// The one option whose letter stands anywhere in `text`.
std::optional<int64_t> only_letter(std::string_view text, const OptionTexts& options) {
  std::set<int64_t> named;
  for (size_t from = 0; from < text.size();) {
    const Regex::Match match = reply_patterns().letter.find(text, from);
    if (const auto option = option_at(text, match.begin, options)) named.insert(*option);
    from = match.end;
  }
  return named.size() == 1 ? std::optional(*named.begin()) : std::nullopt;
}

/// Blanks out `option` wherever it stands as whole words, and returns whether it did anywhere.
bool strike_out(std::string& sentence, const std::string& option) {
  const auto is_word = [&](size_t at) {
    return at < sentence.size() && std::isalnum(static_cast<unsigned char>(sentence[at])) != 0;
  };
  // As in 1.5, 1,500 and counter-clockwise.
  const auto joins = [&](size_t at, size_t beyond) {
    return is_word(at) || (is_word(beyond) &&
                           std::string_view(".,-'").find(sentence[at]) != std::string_view::npos);
  };
  // These are words of any sentence, and an answer only at its end.
  const bool is_common = option == "no" || (option.size() == 1 && !is_digits(option));
  bool found = false;
  for (size_t at = sentence.find(option); at != std::string::npos;
       at = sentence.find(option, at + 1)) {
    const size_t end = at + option.size();
    if (joins(at - 1, at - 2) || joins(end, end + 1) || (is_common && end < sentence.size()))
      continue;
    sentence.replace(at, option.size(), option.size(), ' ');
    found = true;
  }
  return found;
}

/// The one option whose text the first sentence states. Text within a longer option is that one's.
std::optional<int64_t> stated_option(std::string_view text, const OptionTexts& options) {
  const size_t end = reply_patterns().sentence_end.find(text, 0).begin;
  if (text.substr(end).starts_with('?')) return std::nullopt;
  std::string sentence = to_lower(text.substr(0, end));
  std::multimap<size_t, int64_t, std::greater<>> longest_first;
  for (int64_t index = 0; index < std::ssize(options); ++index)
    longest_first.emplace(plain_option(options[index]).size(), index);
  std::vector<int64_t> stated;
  for (const auto& [size, index] : longest_first) {
    if (size > 0 && strike_out(sentence, plain_option(options[index]))) stated.push_back(index);
  }
  const bool doubts = reply_patterns().doubt.find(sentence, 0).begin < sentence.size();
  return stated.size() == 1 && !doubts ? std::optional(stated[0]) : std::nullopt;
}

}  // namespace

std::string without_end_marks(std::string_view reply) {
  // A reply may be cut within a character. It must read as it will once it has been saved.
  return erased(as_valid_utf8(reply), reply_patterns().end_mark);
}

std::optional<int64_t> extract_option(std::string_view reply, const OptionTexts& options) {
  const std::string text = plain_reply(reply);
  const auto chosen = opening_or_announced(
      text, [&](std::string_view rest) { return opening_option(rest, options); });
  if (chosen) return chosen;
  const auto lettered = only_letter(text, options);
  return lettered ? lettered : stated_option(text, options);
}

std::optional<int64_t> extract_unlettered_option(std::string_view reply,
                                                 const OptionTexts& options) {
  const std::string text = plain_reply(reply);
  const auto chosen = opening_or_announced(
      text, [&](std::string_view rest) { return leading_text(rest, options); });
  return chosen ? chosen : stated_option(text, options);
}

}  // namespace phasor
