#include "datasets/text/text_dataset.h"

#include <ATen/ATen.h>

#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "datasets/loader/loader.h"
#include "datasets/text/synthetic.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "platform/core/random.h"
#include "tests/datasets/sample_text.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

/// The same documents in both splits, in shards of about 500 tokens. Returns their tokens.
at::Tensor prepare_small_shards(const Folder& folder) {
  const Texts documents = random_documents(40);
  folder.write("source/train.jsonl", json_lines(documents));
  folder.write("source/val.jsonl", json_lines(documents));
  prepare_text({.sources = {folder / "source"}, .out = folder / "data", .shard_bytes = 1024});
  std::vector<int64_t> stream;
  for (const std::string& text : documents) {
    stream.push_back(256);
    for (const char byte : text) stream.push_back(static_cast<uint8_t>(byte));
  }
  return at::tensor(stream);
}

Batch load_in_order(const SampleSource& source) {
  std::vector<SampleRef> samples(source.size());
  for (int64_t i = 0; i < source.size(); ++i) samples[i] = {i, 1000 + i};
  return source.load(samples);
}

}  // namespace

TEST_CASE("Training windows tile the stream, across shards smaller than one", "[datasets][text]") {
  const Folder folder;
  const at::Tensor stream = prepare_small_shards(folder);
  const int64_t length = GENERATE(1, 64, 2000);
  const auto windows = TextDataset(folder / "data").training_windows(length);
  const int64_t count = (stream.numel() - 1) / length;
  REQUIRE(windows->size() == count);
  const Batch batch = load_in_order(*windows);
  CHECK(
      batch.tensors.at("tokens").equal(stream.narrow(0, 0, count * length).view({count, length})));
  CHECK(
      batch.tensors.at("targets").equal(stream.narrow(0, 1, count * length).view({count, length})));
  CHECK(batch.positions.equal(at::arange(1000, 1000 + count)));
  CHECK(batch.counts.at("tokens") == count * length);
  CHECK(batch.counts.at("targets") == count * length);
  CHECK(batch.layout == Layout::text(length));
}

TEST_CASE("A split too short for one window is refused", "[datasets][text]") {
  const Folder folder;
  const int64_t tokens = prepare_small_shards(folder).numel();
  const TextDataset dataset(folder / "data");
  CHECK(dataset.tokens("train") == tokens);
  CHECK(dataset.training_windows(tokens - 1)->size() == 1);
  REQUIRE_REFUSED(dataset.training_windows(tokens), fmt::format("tokens, found {}", tokens));
}

TEST_CASE("A sample of validation text covers all its sources, in any order", "[datasets][text]") {
  const Folder folder;
  // Each corpus has letters of its own, and the first a quarter of the tokens.
  const auto corpus = [&](const std::string& name, char first, int documents) {
    Texts texts;
    for (int document = 0; document < documents; ++document) {
      std::string& text = texts.emplace_back();
      for (int i = 0; i < 700; ++i)
        text += static_cast<char>(first + RandomKey(document).below(10, i));
    }
    return folder.write(name + "/val.jsonl", json_lines(texts));
  };
  const fs::path digits = corpus("digits", '0', 100);
  const fs::path letters = corpus("letters", 'a', 300);
  const auto targets = [&](const fs::path& one, const fs::path& other, int64_t length) {
    PrepareTextOptions options = options_for(one, folder / "data" / one.parent_path().filename());
    options.sources.push_back(other);
    prepare_text(options);
    const TextDataset data(options.out);
    const at::Tensor all =
        load_in_order(*data.evaluation_windows(data.evaluation_tokens("val", 30000, true), length))
            .tensors.at("targets");
    return all.masked_select(all.ne(kNoTarget));
  };
  const at::Tensor sample = targets(digits, letters, 64);
  REQUIRE(sample.numel() == 30000);
  CHECK(targets(letters, digits, 64).equal(sample));
  CHECK(targets(digits, letters, 1000).equal(sample));
  // Three deviations of a draw of 86 pieces.
  CHECK(std::abs(sample.le('9').to(at::kDouble).mean().item<double>() - 0.25) < 0.14);
}

TEST_CASE("Evaluation scores the same targets at every length", "[datasets][text]") {
  const Folder folder;
  const at::Tensor stream = prepare_small_shards(folder);
  const TextDataset dataset(folder / "data");
  for (const int64_t limit : {int64_t{1000}, INT64_MAX}) {
    const int64_t count = std::min(limit, stream.numel() - 1);
    for (const int64_t length : {7, 100, 9000}) {
      const Batch batch = load_in_order(*dataset.evaluation_windows(
          dataset.evaluation_tokens("val", limit, /*spread=*/false), length));
      const int64_t filler = batch.size() * length - count;
      REQUIRE((filler >= 0 && filler < length));
      const auto filled = [&](int64_t first, int64_t value) {
        return at::cat({stream.narrow(0, first, count), at::full({filler}, value, at::kLong)});
      };
      CHECK(batch.tensors.at("tokens").flatten().equal(filled(0, 0)));
      CHECK(batch.tensors.at("targets").flatten().equal(filled(1, kNoTarget)));
      CHECK(batch.counts.at("targets") == count);
    }
  }
}

TEST_CASE("A batch draws from all over the corpus, not in stored order", "[datasets][text]") {
  const Folder folder;
  for (char letter = 'a'; letter <= 'p'; ++letter) {
    folder.write(fmt::format("source/{}.txt", letter), std::string(2047, letter));
  }
  PrepareTextOptions options = options_for(folder / "source", folder / "data");
  options.shard_bytes = 1024;
  prepare_text(options);
  Loader loader(TextDataset(folder / "data").training_windows(8),
                {.global_batch = 32, .micro_batch = 32});
  for (int step = 0; step < 20; ++step) {
    const at::Tensor letters = loader.next().at(0).tensors.at("tokens").select(1, 1);
    CHECK(letters.bincount().count_nonzero().item<int64_t>() >= 10);
  }
}

TEST_CASE("More ranks than shards all get their samples", "[datasets][text]") {
  const Folder folder;
  prepare_synthetic({.out = folder / "data", .documents = 1});
  const auto windows = TextDataset(folder / "data").training_windows(100);
  std::set<int64_t> sums;
  for (int rank = 0; rank < 5; ++rank) {
    Loader loader(windows, {.global_batch = 5, .rank = rank, .ranks = 5});
    sums.insert(loader.next().at(0).tensors.at("tokens").cumsum(1).sum().item<int64_t>());
  }
  CHECK(sums.size() == 5);
}

TEST_CASE("The tokenizer travels with the data, and is checked", "[datasets][text]") {
  const Folder folder;
  prepare_synthetic({.out = folder / "data", .documents = 1});
  const std::string fingerprint = TextDataset(folder / "data").fingerprint();
  fs::rename(folder / "data", folder / "moved");
  const TextDataset dataset(folder / "moved");
  CHECK(dataset.fingerprint() == fingerprint);
  CHECK(dataset.vocabulary_size() == 257);
  CHECK(make_tokenizer(dataset.tokenizer_definition(), "data")->encode("a") == std::vector{97});
  folder.write("moved/tokenizer.json", "{}");
  REQUIRE_REFUSED(dataset.tokenizer_definition(), "tokenizer.json: damaged or replaced");
}

TEST_CASE("Synthetic text repeats each random word", "[datasets][text]") {
  const Folder folder;
  prepare_synthetic({.out = folder / "a", .documents = 51});
  const Texts train = stored_documents(folder / "a");
  const Texts val = stored_documents(folder / "a", "val");
  REQUIRE(train.size() == 51);
  REQUIRE(val.size() == 2);
  CHECK(val[0] != train[0]);
  std::set<std::string> words;
  REQUIRE(train[50].size() == 1000);
  for (size_t at = 0; at < 1000; at += 10) {
    const std::string word = *words.insert(train[50].substr(at, 4)).first;
    CHECK(word.find_first_not_of("abcdefghijklmnop") == std::string::npos);
    CHECK(train[50].substr(at + 4, 6) == "=" + word + " ");
  }
  CHECK(words.size() > 95);

  prepare_synthetic({.out = folder / "b", .documents = 51});
  prepare_synthetic({.out = folder / "c", .seed = 1, .documents = 51});
  CHECK(stored_documents(folder / "b") == train);
  CHECK(stored_documents(folder / "c")[0] != train[0]);
  REQUIRE_REFUSED(prepare_synthetic({.out = folder / "d", .documents = 0}), "--documents");
}

}  // namespace phasor::test
