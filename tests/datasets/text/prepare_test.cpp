#include "datasets/text/prepare.h"

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "datasets/shards/manifest.h"
#include "datasets/text/text_dataset.h"
#include "tests/datasets/sample_text.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

Texts sorted(Texts first, const Texts& second = {}) {
  first.insert(first.end(), second.begin(), second.end());
  std::ranges::sort(first);
  return first;
}

/// The train and val documents of JSON Lines with these documents.
std::pair<Texts, Texts> split_of(const Texts& documents, double fraction, int64_t shard_bytes = 0) {
  const Folder folder;
  prepare_text({.sources = {folder.write("all.jsonl", json_lines(documents))},
                .out = folder / "data",
                .val_fraction = fraction,
                .shard_bytes = shard_bytes});
  return {stored_documents(folder / "data"), stored_documents(folder / "data", "val")};
}

using Splits = std::map<std::string, Texts>;

/// The documents of each split that has some.
Splits stored_splits(const fs::path& folder) {
  Splits splits;
  for (const auto& [name, shards] : read_manifest(folder).splits) {
    if (!shards.empty()) splits[name] = stored_documents(folder, name);
  }
  return splits;
}

/// The splits of files that each hold their own name as a document. `given` are the sources.
Splits split_by_names(const Texts& names, const Texts& given = {""}, double fraction = 0) {
  const Folder folder;
  for (const std::string& name : names) {
    folder.write("source/" + name, name.ends_with(".jsonl") ? json_lines({name}) : name);
  }
  PrepareTextOptions options{.out = folder / "data", .val_fraction = fraction};
  for (const std::string& source : given) options.sources.push_back(folder / "source" / source);
  prepare_text(options);
  return stored_splits(folder / "data");
}

}  // namespace

TEST_CASE("Validation gets its share of whole documents, in any order", "[datasets][prepare]") {
  Texts documents = random_documents(2000, 5);
  const auto [train, val] = split_of(documents, 0.1);
  CHECK(sorted(train, val) == sorted(documents));
  CHECK(std::abs(std::ssize(val) - 200) < 54);  // Four standard deviations.
  std::ranges::reverse(documents);
  CHECK(sorted(split_of(documents, 0.1, 20000).second) == sorted(val));
}

TEST_CASE("A small corpus still gets a validation split", "[datasets][prepare]") {
  const Texts documents = random_documents(GENERATE(5, 12, 30, 60));
  const auto [train, val] = split_of(documents, 0.01);
  CHECK_FALSE(val.empty());
  CHECK(val.size() <= 3);
  CHECK(sorted(train, val) == sorted(documents));
  CHECK(split_of(documents, 0.01, 1024).second == val);
}

TEST_CASE("Copies of a document stay on one side of the split", "[datasets][prepare]") {
  const auto [train, val] = split_of(sorted(random_documents(100), random_documents(100)), 0.2);
  Texts shared;
  std::ranges::set_intersection(train, val, std::back_inserter(shared));
  CHECK_FALSE(val.empty());
  CHECK(shared.empty());
}

TEST_CASE("A corpus of one document gives up its end", "[datasets][prepare]") {
  const auto [train, val] = split_of({std::string(750, 'a') + std::string(250, 'z')}, 0.25);
  CHECK(train == Texts{std::string(750, 'a')});
  CHECK(val == Texts{std::string(250, 'z')});
  REQUIRE_REFUSED(split_of({"a"}, 0.25), "--val-fraction 0");
}

TEST_CASE("Splits that the sources' names give are kept", "[datasets][prepare]") {
  CHECK(split_by_names({"c4-train.0.jsonl", "c4-Validation.0.jsonl", "test-0.jsonl"}) ==
        Splits{{"train", {"c4-train.0.jsonl"}},
               {"val", {"c4-Validation.0.jsonl"}},
               {"test", {"test-0.jsonl"}}});
  CHECK(split_by_names({"00.jsonl", "val.jsonl"}) ==
        Splits{{"train", {"00.jsonl"}}, {"val", {"val.jsonl"}}});
  CHECK(split_by_names({"train/test.txt", "valid/a.txt"}) ==
        Splits{{"train", {"train/test.txt"}}, {"val", {"valid/a.txt"}}});
  CHECK(split_by_names({"README.md", "wiki.test.txt", "wiki.valid.txt"}) ==
        Splits{{"val", {"wiki.valid.txt"}}, {"test", {"wiki.test.txt"}}});
  CHECK(split_by_names({"interval.jsonl", "meta.csv", "test.jsonl"}) ==
        Splits{{"train", {"interval.jsonl"}}, {"test", {"test.jsonl"}}});
  CHECK(split_by_names({"notes.txt", "wiki.test.txt", "wiki.train.txt"}) ==
        Splits{{"train", {"notes.txt", "wiki.train.txt"}}, {"test", {"wiki.test.txt"}}});
  const Texts apart{"train/a.txt", "test/b.txt"};
  CHECK(split_by_names(apart, apart) == Splits{{"train", {apart[0]}}, {"test", {apart[1]}}});
}

TEST_CASE("A chapter that has a split's name by chance is for training", "[datasets][prepare]") {
  for (const Texts& names : {Texts{"a-long-introduction.txt", "test.txt", "train.txt"},
                             Texts{"a.txt", "validation.txt"}}) {
    CHECK(split_by_names(names) == Splits{{"train", names}});
  }
  CHECK(split_by_names({"test/a.txt"}, {"test/a.txt"}) == Splits{{"train", {"test/a.txt"}}});
}

TEST_CASE("A lone file or folder with a split's name is that split", "[datasets][prepare]") {
  CHECK(split_by_names({"wiki.test.txt"}, {"wiki.test.txt"}, 0.01) ==
        Splits{{"test", {"wiki.test.txt"}}});
  CHECK(split_by_names({"wiki.valid.txt"}, {""}, 0.01) == Splits{{"val", {"wiki.valid.txt"}}});
  CHECK(split_by_names({"val.jsonl"}, {""}, 0.01) == Splits{{"val", {"val.jsonl"}}});
  CHECK(split_by_names({"Test/a.txt"}, {"Test/"}, 0.01) == Splits{{"test", {"Test/a.txt"}}});
  CHECK(split_by_names({"test/train.txt"}, {"test"}) == Splits{{"train", {"test/train.txt"}}});
}

TEST_CASE("Beside a test split, validation comes out of training", "[datasets][prepare]") {
  const Folder folder;
  const Texts documents = random_documents(200);
  const Texts train(documents.begin(), documents.begin() + 100);
  const Texts test(documents.begin() + 100, documents.end());
  folder.write("source/train.jsonl", json_lines(train));
  folder.write("source/test.jsonl", json_lines(test));
  prepare_text({.sources = {folder / "source"}, .out = folder / "data", .val_fraction = 0.2});
  const Splits splits = stored_splits(folder / "data");
  CHECK(splits.at("test") == test);
  CHECK(sorted(splits.at("train"), splits.at("val")) == sorted(train));
  prepare_text({.sources = {folder / "source/train.jsonl"}, .out = folder / "without"});
  CHECK_FALSE(read_manifest(folder / "without").splits.contains("test"));
}

TEST_CASE("A fraction of 1 makes what a lone validation file would", "[datasets][prepare]") {
  const Folder folder;
  const Texts documents = random_documents(50);
  const fs::path all = folder.write("all.jsonl", json_lines(documents));
  prepare_text({.sources = {all}, .out = folder / "a", .val_fraction = 1});
  prepare_text(
      {.sources = {folder.write("val.jsonl", json_lines(documents))}, .out = folder / "b"});
  CHECK(stored_splits(folder / "a") == Splits{{"val", documents}});
  CHECK(read_manifest(folder / "a").fingerprint() == read_manifest(folder / "b").fingerprint());
  REQUIRE_REFUSED(prepare_text(options_for(all, folder / "a")), "different preparation");
}

TEST_CASE("Data that took its sources in another way is not passed off as finished",
          "[datasets][prepare]") {
  const Folder folder;
  const std::string name = GENERATE("wiki.test.txt", "tales.txt");
  const PrepareTextOptions options = options_for(
      folder.write(name, name == "tales.txt" ? "a\n<|endoftext|>\nb" : "a"), folder / "data");
  prepare_text(options);
  Manifest manifest = read_manifest(options.out);
  for (const char* key : {"named splits", "tables and divided texts"})
    manifest.preparation.erase(key);
  write_manifest(options.out, manifest);
  REQUIRE_REFUSED(prepare_text(options), "different preparation");
}

TEST_CASE("JSON Lines are known by their content, and xz is refused", "[datasets][prepare]") {
  const Folder folder;
  folder.write("source/c4-00001.gz", gzip(json_lines({"one", "two"})));
  prepare_text(options_for(folder / "source", folder / "data"));
  CHECK(stored_documents(folder / "data") == Texts{"one", "two"});
  folder.write("source/more.jsonl.xz", std::string(8, '\0'));
  REQUIRE_REFUSED(prepare_text(options_for(folder / "source", folder / "again")), "found .xz");
}

TEST_CASE("Any number of threads writes the same files", "[datasets][prepare]") {
  const Folder folder;
  folder.write("source/a.jsonl", json_lines(random_documents(300)));
  folder.write("source/b.jsonl.gz", gzip(json_lines(random_documents(200))));
  for (const int threads : {1, 2, 13}) {
    prepare_text({.sources = {folder / "source"},
                  .out = folder / std::to_string(threads),
                  .shard_bytes = 16000,
                  .threads = threads});
    const bool same = files_in(folder / std::to_string(threads)) == files_in(folder / "1");
    CHECK(same);
  }
}

TEST_CASE("An empty corpus is refused", "[datasets][prepare]") {
  const Folder folder;
  create_folder(folder / "source");
  const int kind = GENERATE(0, 1, 2);
  if (kind == 1) folder.write("source/a.txt", "");
  if (kind == 2) folder.write("source/a.jsonl", "\n{\"text\": \"\"}\n{\"text\": null}\n");
  const PrepareTextOptions options = options_for(folder / "source", folder / "data");
  REQUIRE_REFUSED(prepare_text(options), "source: the corpus is empty");
  folder.write("source/b.txt", "now there is text");
  prepare_text(options);
  CHECK(stored_documents(folder / "data") == Texts{"now there is text"});
}

TEST_CASE("Options out of range are refused", "[datasets][prepare]") {
  const Folder folder;
  const std::vector sources{folder.write("a.txt", "text")};
  for (const double fraction : {-0.1, 1.1, std::nan("")}) {
    REQUIRE_REFUSED(prepare_text({sources, folder / "data", "", fraction}), "--val-fraction");
  }
  REQUIRE_REFUSED(prepare_text({.sources = sources, .shard_bytes = 5}), "--shard-bytes");
  REQUIRE_REFUSED(prepare_text({.sources = sources, .threads = -1}), "--threads");
  REQUIRE_REFUSED(prepare_text({.sources = sources}), "--out");
}

TEST_CASE("A finished preparation is left as it is", "[datasets][prepare]") {
  const Folder folder;
  PrepareTextOptions options = options_for(folder.write("a.txt", "some text"), folder / "data");
  prepare_text(options);
  const auto files = files_in(folder / "data");
  SECTION("by the same request, from another place") {
    options.sources = {folder.write("elsewhere/a.txt", "some text")};
    prepare_text(options);
  }
  SECTION("by other options") {
    options.val_fraction = 0.5;
    REQUIRE_REFUSED(prepare_text(options), "different preparation (--val-fraction: 0.0 there, 0.5");
  }
  SECTION("by other files") {
    options.sources.push_back(folder.write("b.txt", "more"));
    REQUIRE_REFUSED(prepare_text(options), "different preparation (source names");
  }
  SECTION("by changed text of the same size") {
    folder.write("a.txt", "some test");
    REQUIRE_REFUSED(prepare_text(options), "the sources have changed");
  }
  CHECK(files_in(folder / "data") == files);
}

TEST_CASE("A corpus whose validation split took a second pass is repaired", "[datasets][prepare]") {
  const Folder folder;
  const Texts documents = random_documents(GENERATE(1, 5));
  for (size_t i = 0; i < documents.size(); ++i)
    folder.write(fmt::format("in/{}.txt", i), documents[i]);
  const PrepareTextOptions options{
      .sources = {folder / "in"}, .out = folder / "out", .val_fraction = 0.02};
  prepare_text(options, {});
  const Splits whole = stored_splits(options.out);
  for (const char* shard : {"train-00000-0000.h5", "val-00000-0000.h5"}) {
    REQUIRE(fs::remove(options.out / shard));
    prepare_text(options, {});
    CHECK(stored_splits(options.out) == whole);
  }
}

TEST_CASE("A folder with other files is not written to", "[datasets][prepare]") {
  const Folder folder;
  const fs::path source = folder.write("source/a.txt", "text");
  const std::string name = GENERATE("notes.txt", "preparing/notes.txt", "train-0.h5");
  const fs::path theirs = folder.write("data/" + name, "mine");
  REQUIRE_REFUSED(prepare_text(options_for(source, folder / "data")), "a new or empty folder");
  REQUIRE_REFUSED(prepare_text(options_for(source, theirs)), "expected a folder");
  REQUIRE_REFUSED(prepare_text(options_for(folder / "source", folder / "source")),
                  "another folder");
  CHECK(read_file(theirs, 100) == "mine");
}

TEST_CASE("After a bad line is fixed, the work before it is kept", "[datasets][prepare]") {
  const Folder folder;
  const std::string lines = json_lines(random_documents(1500));
  folder.write("source/a.jsonl", json_lines(random_documents(200)));
  folder.write("source/b.jsonl", lines + "oops\n");
  PrepareTextOptions options = options_for(folder / "source", folder / "data");
  options.shard_bytes = 32000;
  REQUIRE_REFUSED(prepare_text(options), "b.jsonl:1501: ");
  REQUIRE_REFUSED(TextDataset(folder / "data"), "has not finished");
  fs::create_hard_link(folder / "data/train-00000-0000.h5", folder / "kept");
  fs::remove(folder / "data/train-00001-0000.h5");

  PrepareTextOptions other = options;
  other.val_fraction = 0.5;
  REQUIRE_REFUSED(prepare_text(other), "different preparation");

  folder.write("source/b.jsonl", json_lines(random_documents(300)));
  prepare_text(options);
  CHECK(fs::equivalent(folder / "data/train-00000-0000.h5", folder / "kept"));
  options.out = folder / "fresh";
  prepare_text(options);
  const bool same = files_in(folder / "data") == files_in(folder / "fresh");
  CHECK(same);
}

}  // namespace phasor::test
