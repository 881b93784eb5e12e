#pragma once

#include <map>
#include <string>
#include <vector>

#include "datasets/text/prepare.h"
#include "tests/support/refusal.h"

namespace phasor::test {

using Texts = std::vector<std::string>;

/// Distinct documents of 1 to `most_words` words, some of them beyond ASCII.
Texts random_documents(int count, int most_words = 40);

std::string json_lines(const Texts& documents);
std::string gzip(std::string_view bytes);
std::string zstd(std::string_view bytes);

/// Options that hold nothing out.
PrepareTextOptions options_for(const fs::path& source, const fs::path& out);

/// The records of a split.
std::vector<std::vector<int32_t>> stored_tokens(const fs::path& folder, std::string_view split);
/// The documents of a split that was prepared with the byte tokenizer.
Texts stored_documents(const fs::path& folder, std::string_view split = "train");

/// The content of each file in a folder, by name.
std::map<std::string, std::string> files_in(const fs::path& folder);

void flip_byte(const fs::path& path, int64_t offset);

}  // namespace phasor::test
