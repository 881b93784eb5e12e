#include "datasets/text/tokenizers/tokenizer.h"

#include <algorithm>
#include <atomic>
#include <random>

#include "datasets/io/threads.h"
#include "datasets/text/tokenizers/gpt2_words.h"
#include "datasets/text/tokenizers/merges.h"
#include "datasets/text/tokenizers/regex.h"
#include "platform/core/json.h"
#include "tests/datasets/sample_files.h"
#include "tests/datasets/sample_text.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

using Ids = std::vector<int32_t>;

std::unique_ptr<Tokenizer> changed(const char* place, const char* value) {
  Json json = small_bpe();
  json[Json::json_pointer(place)] = Json::parse(value);
  return make_tokenizer(json.dump(), "tokenizer.json");
}

std::unique_ptr<Tokenizer> split_by(const std::string& step) {
  const std::string sequence = R"({"type": "Sequence", "pretokenizers": [)" + step +
                               R"(, {"type": "ByteLevel", "add_prefix_space": false,
                                     "use_regex": false}]})";
  return changed("/pre_tokenizer", sequence.c_str());
}

std::unique_ptr<Tokenizer> split_by_pattern(const char* pattern) {
  return split_by(
      Json{{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", pattern}}}}.dump());
}

/// Byte-pair encoding as its definition reads.
Ids merge_slowly(Ids tokens, const std::vector<Merge>& merges) {
  for (const auto& [left, right, merged] : merges) {
    const auto pair = std::ranges::search(tokens, Ids{left, right});
    if (pair.empty()) continue;
    pair.front() = merged;
    tokens.erase(pair.begin() + 1);
    return merge_slowly(tokens, merges);
  }
  return tokens;
}

}  // namespace

TEST_CASE("The byte tokenizer gives each byte its value", "[datasets][tokenizer]") {
  const auto bytes = make_tokenizer(read_tokenizer_definition("bytes"), "bytes");
  CHECK(bytes->encode("aé\xFF") == Ids{97, 195, 169, 255});
  CHECK(bytes->decode(Ids{97, 195, 300, -1}) == "a\xC3");
  CHECK(bytes->vocabulary_size() == 257);
  CHECK(bytes->end_of_text() == 256);
}

TEST_CASE("BPE merges by rank, within words", "[datasets][tokenizer]") {
  const auto bpe = make_tokenizer(small_bpe().dump(), "small");
  CHECK(bpe->encode("abc") == Ids{0, 4});
  CHECK(bpe->encode("a a  ab") == Ids{0, 6, 3, 3, 5});
  CHECK(bpe->encode("111é") == Ids{9, 8, 12});
  CHECK(bpe->encode("").empty());
  CHECK(bpe->decode(Ids{6, 12, 10, 19, 20, -1}) == " aé\xC3<|endoftext|>");
  CHECK(bpe->vocabulary_size() == 20);
  CHECK(bpe->end_of_text() == 19);
  REQUIRE_REFUSED(bpe->encode("a\n\xC3("), "invalid UTF-8 on line 2");
}

TEST_CASE("A special token's name is text, and another added token is found",
          "[datasets][tokenizer]") {
  const auto bpe = changed("/added_tokens/1", R"({"id": 20, "content": "b c", "special": false})");
  CHECK(bpe->encode("<|endoftext|>") == Ids{14, 15, 13, 13, 15, 16});  // It has no n, d, o, ...
  CHECK(bpe->encode("ab ca") == Ids{0, 20, 0});
}

TEST_CASE("The options of tokenizer.json take effect", "[datasets][tokenizer]") {
  CHECK(changed("/normalizer", R"({"type": "NFC"})")->encode("ae\u0301a") == Ids{0, 12, 0});
  CHECK(changed("/pre_tokenizer/add_prefix_space", "true")->encode("a") == Ids{6});
  CHECK(changed("/pre_tokenizer/use_regex", "false")->encode("a a") == Ids{18, 0});
  CHECK(changed("/model/ignore_merges", "true")->encode("ca1cab") == Ids{17, 8, 2, 5});
  CHECK(changed("/model/merges", R"([["c", "a"]])")->encode("cab") == Ids{17, 1});
  CHECK(split_by(R"({"type": "Digits", "individual_digits": true})")->encode("11") == Ids{8, 8});
  CHECK(split_by_pattern(R"(\p{N}{1,3})")->encode("ab1111") == Ids{5, 9, 8, 8});
}

TEST_CASE("An unsupported tokenizer is refused by name", "[datasets][tokenizer]") {
  REQUIRE_REFUSED(changed("/model/type", R"("WordPiece")"), "tokenizer.json: the model WordPiece");
  REQUIRE_REFUSED(changed("/model/byte_fallback", "true"), "byte_fallback");
  REQUIRE_REFUSED(changed("/model/dropout", "0.1"), "dropout");
  REQUIRE_REFUSED(changed("/model/unk_token", R"("a")"), "unk_token");
  REQUIRE_REFUSED(changed("/normalizer", R"({"type": "Lowercase"})"), "normalizer Lowercase");
  REQUIRE_REFUSED(changed("/pre_tokenizer", R"({"type": "Metaspace"})"), "Metaspace");
  REQUIRE_REFUSED(changed("/pre_tokenizer", "null"), "without a ByteLevel");
  REQUIRE_REFUSED(split_by(R"({"type": "Split", "behavior": "Contiguous"})"), "Contiguous");
  REQUIRE_REFUSED(split_by_pattern("[a[b]]"), "a class within a class");
  REQUIRE_REFUSED(split_by_pattern("a{1,3}+"), "+ after {m,n}");
  REQUIRE_REFUSED(split_by_pattern("a*"), "can match empty text");
  REQUIRE_REFUSED(split_by_pattern("(a"), "cannot use the pattern");
}

TEST_CASE("A damaged tokenizer gets a message", "[datasets][tokenizer]") {
  REQUIRE_REFUSED(changed("/model/merges/0", R"("c c")"), "\"cc\", which is not in the vocabulary");
  REQUIRE_REFUSED(changed("/model/vocab/a", "9999999999"), "expected token ids below");
  REQUIRE_REFUSED(changed("/added_tokens", "[]"), "a special token to put between documents");
  REQUIRE_REFUSED(make_tokenizer("[1]", "vocab.json"), "vocab.json: expected a Hugging Face");
  REQUIRE_REFUSED(make_tokenizer("{", "cut.json"), "cut.json: not valid JSON");
  REQUIRE_REFUSED(read_tokenizer_definition("gpt2"), "hf:OWNER/NAME");
}

TEST_CASE("A tokenizer is read from its file or its folder", "[datasets][tokenizer]") {
  const Folder folder;
  const fs::path file = folder.write("tokenizer.json", "\xEF\xBB\xBF" + small_bpe().dump());
  CHECK(read_tokenizer_definition(file.string()) == small_bpe().dump());
  CHECK(read_tokenizer_definition(folder.path().string()) == small_bpe().dump());
}

TEST_CASE("The merge table agrees with the definition of BPE", "[datasets][tokenizer]") {
  std::mt19937 random(2);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Merge> merges;
    while (merges.size() < 12) {
      const auto known = static_cast<int32_t>(3 + merges.size());
      const Merge merge{static_cast<int32_t>(random() % known),
                        static_cast<int32_t>(random() % known), known};
      const auto same = [&](const Merge& m) {
        return m.left == merge.left && m.right == merge.right;
      };
      if (std::ranges::none_of(merges, same)) merges.push_back(merge);
    }
    std::ranges::shuffle(merges, random);
    Ids tokens(random() % 60);
    std::ranges::generate(tokens, [&] { return random() % 3; });
    const Ids expected = merge_slowly(tokens, merges);
    MergeTable(merges).apply(tokens);
    REQUIRE(tokens == expected);
  }
}

TEST_CASE("The ASCII short cut agrees with GPT-2's pattern", "[datasets][tokenizer]") {
  const Regex pattern(gpt2_words::kPattern, "GPT-2");
  const Texts pieces{" ", " ", "\n", "'", "s", "re", "ll", "D", "7", ".", "é", "\u00A0", "٣"};
  std::mt19937 random(3);
  int decided = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string text;
    for (size_t count = random() % 5 + 1; count > 0; --count) {
      const size_t pick = random() % (pieces.size() + 3);
      text +=
          pick < pieces.size() ? pieces[pick] : std::string(1, static_cast<char>(random() % 128));
    }
    const size_t length = gpt2_words::ascii_match(text);
    if (length == 0) continue;
    ++decided;
    if (length != pattern.find(text, 0).end) FAIL(Json(text).dump());
  }
  CHECK(decided > 10000);
}

TEST_CASE("Threads share a tokenizer, whose cache never confuses words", "[datasets][tokenizer]") {
  const auto bpe = make_tokenizer(small_bpe().dump(), "small");
  std::atomic<int> right = 0;
  for_each_index(8, 4, [&](int64_t seed) {
    std::mt19937 random(seed);
    std::string text;
    for (int word = 0; word < 5000; ++word) {
      // "abab..." with one letter changed: words that differ as little as words can.
      std::string letters(random() % 30 + 1, 'a');
      letters[random() % letters.size()] = "abce"[random() % 4];
      for (size_t i = 1; i < letters.size(); i += 2) letters[i] += letters[i] == 'a' ? 1 : 0;
      text += ' ' + letters;
    }
    if (bpe->decode(bpe->encode(text)) == text) ++right;
  });
  CHECK(right == 8);
}

TEST_CASE("One word of a million letters is encoded", "[datasets][tokenizer]") {
  std::string word;
  for (int i = 0; i < 500'000; ++i) word += "ab";
  const bool right = make_tokenizer(small_bpe().dump(), "small")->encode(word) == Ids(500'000, 5);
  CHECK(right);
}

}  // namespace phasor::test
