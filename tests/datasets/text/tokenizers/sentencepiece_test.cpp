#include <algorithm>
#include <random>

#include "datasets/text/tokenizers/tokenizer.h"
#include "platform/core/json.h"
#include "tests/datasets/text/tokenizers/sample_pieces.h"
#include "tests/support/folder.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

using PieceNames = std::vector<std::string>;

std::unique_ptr<Tokenizer> from_model(const std::string& model, const char* config = nullptr) {
  const Folder folder;
  folder.write("tokenizer.model", model);
  if (config != nullptr) folder.write("tokenizer_config.json", config);
  return make_tokenizer(read_tokenizer_definition(folder.path().string()), "model");
}

PieceNames names_of(const Tokenizer& tokenizer, std::string_view text,
                    TextPlace place = TextPlace::Start) {
  PieceNames names;
  for (const int32_t id : tokenizer.encode_at(place, text))
    names.push_back(tokenizer.decode({&id, 1}));
  return names;
}

/// As SentencePiece defines it: join the neighbours that make the best piece, the leftmost first.
PieceNames join_best_first(const std::string& text, const PieceNames& pieces) {
  PieceNames symbols;
  for (const char letter : text) symbols.emplace_back(1, letter);
  while (true) {
    auto best = pieces.end();
    size_t where = 0;
    for (size_t i = 0; i + 1 < symbols.size(); ++i) {
      const auto found = std::ranges::find(pieces, symbols[i] + symbols[i + 1]);
      if (found >= best) continue;
      best = found;
      where = i;
    }
    if (best == pieces.end()) return symbols;
    symbols[where] = *best;
    symbols.erase(symbols.begin() + static_cast<int64_t>(where) + 1);
  }
}

}  // namespace

TEST_CASE("SentencePiece joins by score, and spells unknown characters in bytes",
          "[datasets][tokenizer]") {
  const auto model = from_model(SamplePieces().file());
  CHECK(names_of(*model, "abc ab") == PieceNames{" a", "bc", " ab"});
  CHECK(names_of(*model, " é") == PieceNames{"  ", "é"});
  CHECK(model->encode("ü\n") ==
        std::vector<int32_t>{SamplePieces::kFirstPiece + 5, 3 + 0xC3, 3 + 0xBC, 3 + '\n'});
  CHECK(model->encode("").empty());
  CHECK(model->end_of_text() == 1);
  CHECK(model->ends_text(2));
}

TEST_CASE("No text becomes one of SentencePiece's own tokens", "[datasets][tokenizer]") {
  const auto model = from_model(SamplePieces{.pieces = {"s>", "▁", "<", "s", ">"}}.file());
  CHECK(names_of(*model, "<s>") == PieceNames{" ", "<", "s>"});
  CHECK(names_of(*model, "<0x41>") == PieceNames{" ", "<", "0", "x", "4", "1", ">"});
}

TEST_CASE("tokenizer_config.json says where a text gets a space, and adds tokens",
          "[datasets][tokenizer]") {
  const std::string file = SamplePieces().file();
  CHECK(names_of(*from_model(file), "a", TextPlace::AfterToken) == PieceNames{" a"});
  CHECK(names_of(*from_model(file), "a", TextPlace::AfterText) == PieceNames{"a"});
  const auto vicuna = from_model(file, "\xEF\xBB\xBF{\"legacy\": false}\r\n");
  CHECK(names_of(*vicuna, "a") == PieceNames{" a"});
  CHECK(names_of(*vicuna, "a", TextPlace::AfterToken) == PieceNames{"a"});
  CHECK(names_of(*from_model(file, R"({"add_prefix_space": false})"), "a") == PieceNames{"a"});
  const auto longer = from_model(
      file, R"({"added_tokens_decoder": {"269": {"content": "<pad>", "special": true}}})");
  CHECK(longer->token_named("<pad>") == 269);
}

TEST_CASE("Merges made from random scores give SentencePiece's pieces", "[datasets][tokenizer]") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 20; ++trial) {
    PieceNames pieces{" ", "a", "b"};
    while (pieces.size() < 15) {
      const std::string left = pieces[random() % pieces.size()];
      const std::string joined = left + pieces[random() % pieces.size()];
      if (std::ranges::count(pieces, joined) == 0) pieces.push_back(joined);
    }
    SamplePieces sample{.pieces = {}};
    for (const std::string& piece : pieces) {
      std::string& marked = sample.pieces.emplace_back();
      for (const char letter : piece) marked += letter == ' ' ? "▁" : std::string(1, letter);
    }
    const auto model = from_model(sample.file());
    for (int count = 0; count < 50; ++count) {
      std::string text(1 + (random() % 24), ' ');
      std::ranges::generate(text, [&] { return " ab"[random() % 3]; });
      CAPTURE(pieces, text);
      REQUIRE(names_of(*model, text) == join_best_first(" " + text, pieces));
    }
  }
}

TEST_CASE("Other SentencePiece models are refused by name", "[datasets][tokenizer]") {
  const auto refused = [](const SamplePieces& sample, const char* text) {
    REQUIRE_REFUSED(from_model(sample.file()), text);
  };
  refused({.trainer = proto_number(3, 1)}, "tokenizer.model: the model Unigram");
  refused({.trainer = proto_number(35, 0)}, "BPE without byte_fallback");
  refused({.trainer = proto_number(24, 1)}, "treat_whitespace_as_suffix");
  refused({.normalizer = proto_bytes(2, "rules")}, "a normalization rule");
  refused({.normalizer = proto_number(4, 1)}, "remove_extra_whitespaces");
  refused({.pieces = {"a", "a"}}, "damaged");
  refused({.pieces = {"\xFF"}}, "damaged");
  REQUIRE_REFUSED(from_model("version https://git-lfs"), "Git LFS pointer");
  REQUIRE_REFUSED(from_model("IQ== 0\nIg== 1\n"), "if there is a tokenizer.json, use it");
  const std::string whole = SamplePieces().file();
  for (size_t size = 0; size < whole.size(); size += size + 40 < whole.size() ? 211 : 1)
    REQUIRE_REFUSED(from_model(whole.substr(0, size)), "damaged, cut short");
}

}  // namespace phasor::test
