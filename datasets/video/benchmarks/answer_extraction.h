#pragma once

#include <optional>
#include <string>
#include <vector>

namespace phasor {

/// The option that a generated reply chooses, by its letter or its text; none if it names no option
/// or hedges between several. docs/video-benchmarks.md lists the forms.
std::optional<int64_t> extract_option(std::string_view reply,
                                      const std::vector<std::string>& options);

/// The same for options that the prompt gave no letters.
std::optional<int64_t> extract_unlettered_option(std::string_view reply,
                                                 const std::vector<std::string>& options);

/// Without `</s>`, `<|im_end|>` and the like, and without spaces around it.
std::string without_end_marks(std::string_view reply);

}  // namespace phasor
