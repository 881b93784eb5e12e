#include "datasets/io/bytes.h"
#include "datasets/text/text_dataset.h"
#include "tests/datasets/sample_files.h"
#include "tests/datasets/sample_text.h"
#include "tests/datasets/text/readers/sample_sources.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

using Records = std::vector<std::vector<int32_t>>;

Records records_in(const std::string& name, std::string_view content, std::string tokenizer = "") {
  const Folder folder;
  PrepareTextOptions options = options_for(folder.write(name, content), folder / "data");
  options.tokenizer = std::move(tokenizer);
  prepare_text(options);
  return stored_tokens(folder / "data", "train");
}

}  // namespace

TEST_CASE("llm.c's files keep their tokens and their validation split", "[datasets][sources]") {
  const Folder folder;
  folder.write("source/fineweb_val_000000.bin", llmc({50256, 1, 2, 50256, 3}));
  folder.write("source/fineweb_train_000001.bin", llmc({4, 50256, 5}));
  folder.write("source/fineweb_train_000002.bin", llmc({6, 50256}));
  prepare_text({.sources = {folder / "source"}, .out = folder / "data"});
  CHECK(stored_tokens(folder / "data", "val") == Records{{50256, 1, 2}, {50256, 3}});
  CHECK(stored_tokens(folder / "data", "train") == Records{{4}, {50256, 5}, {6}, {50256}});
  const TextDataset dataset(folder / "data");
  CHECK(dataset.vocabulary_size() == 50257);
  CHECK(dataset.tokenizer_definition().empty());
}

TEST_CASE("Ids beyond 16 bits and NumPy's integers are kept", "[datasets][sources]") {
  CHECK(records_in("a.bin", llmc<uint32_t>({128000, 100000, 128000}, 20240801, 7)) ==
        Records{{128000, 100000}, {128000}});
  CHECK(records_in("a.npy", npy("<u2", "(2,)", bytes_of(std::vector<uint16_t>{50256, 40000}))) ==
        Records{{50256, 40000}});
  CHECK(records_in("a.NPY", npy("<i8", "(3,)", bytes_of(std::vector<int64_t>{7, 256, 9})),
                   "bytes") == Records{{7}, {256, 9}});
}

TEST_CASE("Bare tokens have the width that the vocabulary needs", "[datasets][sources]") {
  CHECK(records_in("train.bin", bytes_of(std::vector<uint16_t>{40000, 50256, 7})) ==
        Records{{40000}, {50256, 7}});
  Json wide = small_bpe();
  for (int id = 20; id < 66000; ++id) wide["model"]["vocab"][fmt::format("t{}", id)] = id;
  const Folder folder;
  CHECK(records_in("train.bin", bytes_of(std::vector<uint32_t>{65999, 1}),
                   folder.write("tokenizer.json", wide.dump())) == Records{{65999, 1}});
}

TEST_CASE("Megatron's documents are those of its index", "[datasets][sources]") {
  const Folder folder;
  const auto prepare = [&](const std::string& out, const std::string& index) {
    folder.write("source/c_text_document.idx", index);
    prepare_text(options_for(folder / "source", folder / out));
    return stored_tokens(folder / out, "train");
  };
  // The first document has two sentences and its end-of-text token. The second is empty.
  folder.write("source/c_text_document.bin", bytes_of(std::vector<int32_t>{1, 2, 3, 50256, 4, 5}));
  const std::string index = megatron_index({2, 2, 2}, {0, 2, 2, 3}, 4, 4);
  CHECK(prepare("a", index) == Records{{50256, 1, 2, 3}, {50256, 4, 5}});
  REQUIRE_REFUSED(prepare("a", megatron_index({6}, {0, 1}, 4, 4)), "the sources have changed");
  REQUIRE_REFUSED(prepare("b", megatron_index({7}, {0, 1}, 4, 4)), "its index promises 7 tokens");
  REQUIRE_REFUSED(prepare("b", megatron_index({6}, {0, 1}, 7, 4)), "found type 7");
  REQUIRE_REFUSED(prepare("b", index.substr(0, 60)), "truncated");
  REQUIRE_REFUSED(prepare("b", megatron_index({2, 2, 2}, {0, 2, 1, 3}, 4, 4)), "damaged");
}

TEST_CASE("Tokens without an end of text are cut into bounded records", "[datasets][sources]") {
  const Records records = records_in("a.bin", llmc(std::vector<uint16_t>(300'000, 5)));
  REQUIRE(records.size() == 2);
  CHECK(records[0].size() == 262'144);
  CHECK(records[1].size() == 300'000 - 262'144);
}

TEST_CASE("Files that only look like token streams are refused", "[datasets][sources]") {
  const std::string two_bytes(2, '\xFF');
  REQUIRE_REFUSED(records_in("a.bin", llmc({1, 2, 3}).substr(0, 1028)), "promises 3 tokens");
  REQUIRE_REFUSED(records_in("a.bin", llmc({1}, 20240522)), "multiple-choice");
  REQUIRE_REFUSED(records_in("a.bin", llmc({1}, 20240520, 2)), "found 20240520 version 2");
  REQUIRE_REFUSED(records_in("a.bin", "odd"), "expected bare tokens of 16 bits");
  REQUIRE_REFUSED(records_in("a.bin", bytes_of(std::vector<uint32_t>(99, 70000))), "wider ones");
  REQUIRE_REFUSED(records_in("a.bin", llmc({1, 300}), "bytes"), "token 1 has the id 300");
  REQUIRE_REFUSED(records_in("a.npy", npy("<i2", "(1,)", two_bytes)), "the id -1");
  REQUIRE_REFUSED(records_in("a.npy", npy("<f2", "(1,)", two_bytes)), "'<f2'");
  REQUIRE_REFUSED(records_in("a.npy", npy("<u2", "(1, 1)", two_bytes)), "the shape (1, 1)");
  REQUIRE_REFUSED(records_in("a.npy", npy("<u2", "(2,)", two_bytes)), "promises 2 tokens");
  REQUIRE_REFUSED(records_in("a.npy", "text"), "not a NumPy file");
}

TEST_CASE("Tokens mix with text only under a named tokenizer", "[datasets][sources]") {
  const Folder folder;
  folder.write("source/a.bin", llmc({256, 97}));
  folder.write("source/b.txt", "b");
  PrepareTextOptions options = options_for(folder / "source", folder / "data");
  REQUIRE_REFUSED(prepare_text(options), "name a --tokenizer");
  options.tokenizer = "bytes";
  prepare_text(options);
  CHECK(stored_documents(folder / "data") == Texts{"a", "b"});
}

}  // namespace phasor::test
