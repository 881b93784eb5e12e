#pragma once

#include <optional>
#include <string>
#include <vector>

/// Options and their letters, as questions and prompts write them.
namespace phasor {

inline constexpr const char* kAskForLetter =
    "Answer with the option's letter from the given choices directly.";

/// The question, a line such as `A. text` for each option, and the instruction.
std::string lettered_prompt(const std::string& question, const std::vector<std::string>& options,
                            const std::string& instruction = kAskForLetter);

/// The form of MVBench and MLVU: the advice, `Question:`, `Options:` and lines such as `(A) text`.
std::string bracketed_prompt(const std::string& advice, const std::string& question,
                             const std::vector<std::string>& options);

/// What follows `C.`, `C)` or `(C)` at the start of `line`, for the `index` 2.
std::optional<std::string> after_letter(std::string_view line, int64_t index);

/// Without their letters, if all have theirs.
std::vector<std::string> without_letters(const std::vector<std::string>& options);

struct SplitQuestion {
  std::string question;
  std::vector<std::string> options;
};

/// Takes the lettered lines off the end of a question.
SplitQuestion split_question(const std::string& text);

/// The option that an answer such as `C` or `(C) text` names.
std::optional<int64_t> option_by_letter(std::string_view answer,
                                        const std::vector<std::string>& options);

/// The option whose text is `answer`, if need be apart from letter case and spaces around it.
std::optional<int64_t> option_by_text(std::string_view answer,
                                      const std::vector<std::string>& options);

}  // namespace phasor
