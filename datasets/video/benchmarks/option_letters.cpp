#include "datasets/video/benchmarks/option_letters.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "platform/core/text.h"

namespace phasor {
namespace {

char letter_of(int64_t index) { return static_cast<char>('A' + index); }

}  // namespace

std::string lettered_prompt(const std::string& question, const std::vector<std::string>& options,
                            const std::string& instruction) {
  std::string prompt = question + "\n";
  for (int64_t index = 0; index < std::ssize(options); ++index)
    prompt += fmt::format("{}. {}\n", letter_of(index), options[index]);
  return prompt + instruction;
}

std::string bracketed_prompt(const std::string& advice, const std::string& question,
                             const std::vector<std::string>& options) {
  std::string prompt = fmt::format(
      "{} Based on your observations, select the best option that accurately addresses the "
      "question.\nQuestion: {}\nOptions:\n",
      advice, question);
  for (int64_t index = 0; index < std::ssize(options); ++index)
    prompt += fmt::format("({}) {}\n", letter_of(index), options[index]);
  return prompt + "Only give the best option.";
}

std::optional<std::string> after_letter(std::string_view line, int64_t index) {
  if (index >= 26) return std::nullopt;
  line = trim(line);
  const std::string letter(1, letter_of(index));
  for (const std::string& label : {letter + ".", letter + ")", "(" + letter + ")"}) {
    if (line.starts_with(label)) return std::string(trim(line.substr(label.size())));
  }
  return std::nullopt;
}

std::vector<std::string> without_letters(const std::vector<std::string>& options) {
  std::vector<std::string> bare;
  for (const std::string& option : options) {
    const auto text = after_letter(option, std::ssize(bare));
    if (!text) return options;
    bare.push_back(*text);
  }
  return bare;
}

SplitQuestion split_question(const std::string& text) {
  SplitQuestion parts;
  bool is_first = true;
  for (const std::string& line : split(text, '\n')) {
    const auto option = after_letter(line, std::ssize(parts.options));
    if (!std::exchange(is_first, false) && option) {
      parts.options.push_back(*option);
      continue;
    }
    std::string& last = parts.options.empty() ? parts.question : parts.options.back();
    if (!trim(line).empty()) last += (last.empty() ? "" : "\n") + std::string(trim(line));
  }
  return parts;
}

std::optional<int64_t> option_by_letter(std::string_view answer,
                                        const std::vector<std::string>& options) {
  for (int64_t index = 0; index < std::ssize(options); ++index) {
    if (to_lower(trim(answer)) == to_lower(std::string(1, letter_of(index))) ||
        after_letter(answer, index)) {
      return index;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> option_by_text(std::string_view answer,
                                      const std::vector<std::string>& options) {
  auto found = std::ranges::find(options, answer);
  if (found == options.end()) {
    found = std::ranges::find(options, to_lower(trim(answer)),
                              [](const std::string& option) { return to_lower(trim(option)); });
  }
  return found == options.end() ? std::nullopt : std::optional<int64_t>(found - options.begin());
}

}  // namespace phasor
