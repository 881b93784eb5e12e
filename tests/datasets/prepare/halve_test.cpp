#include "datasets/prepare/halve.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "datasets/shards/dataset.h"
#include "datasets/text/prepare.h"
#include "datasets/text/synthetic.h"
#include "datasets/video/chat/moving_shapes.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

std::string all_tokens(const fs::path& folder, const char* split) {
  const Dataset data(folder);
  const FieldReader tokens = data.field(split, "tokens");
  return tokens.values(0, tokens.value_count());
}

std::multiset<std::string> values_of(const fs::path& folder, const char* split, const char* name) {
  const Dataset data(folder);
  const FieldReader field = data.field(split, name);
  std::multiset<std::string> values;
  for (int64_t index = 0; index < field.record_count(); ++index) values.insert(field.record(index));
  return values;
}

}  // namespace

TEST_CASE("questions about one video are all in val or all in test", "[arena]") {
  const Folder folder;
  prepare_moving_shapes({.out = folder / "data", .videos = 200, .side = 8});
  const fs::path halved = with_val_and_test(folder / "data", folder.path());
  const auto val = values_of(halved, "val", "media");
  const auto test = values_of(halved, "test", "media");
  CHECK(val.size() == 30);
  CHECK(test.size() == 30);
  for (const std::string& video : test) CHECK_FALSE(val.contains(video));
}

TEST_CASE("a validation split is halved into val and test", "[arena]") {
  const Folder folder;
  prepare_synthetic({.out = folder / "data", .documents = 250});
  const fs::path halved = with_val_and_test(folder / "data", folder.path());
  Dataset(halved).verify();
  auto documents = values_of(halved, "test", "tokens");
  CHECK(documents.size() == 2);
  documents.merge(values_of(halved, "val", "tokens"));
  CHECK(documents == values_of(folder / "data", "val", "tokens"));
  CHECK(with_val_and_test(halved, folder.path()) == halved);

  fs::rename(folder / "data", folder / "moved");
  CHECK(with_val_and_test(folder / "moved", folder.path()) == halved);
  CHECK(all_tokens(halved, "train") == all_tokens(folder / "moved", "train"));
}

TEST_CASE("the one validation document of a book is cut in two", "[arena]") {
  const Folder folder;
  const fs::path book = folder.write("book.txt", "0123456789abcdefghij");
  prepare_text({.sources = {book}, .out = folder / "data", .val_fraction = 0.25});
  const fs::path halved = with_val_and_test(folder / "data", folder.path());
  // Each token has two bytes, and the end-of-text token is 256.
  CHECK(all_tokens(halved, "val") == std::string("\0\1f\0g\0", 6));
  CHECK(all_tokens(halved, "test") == std::string("\0\1h\0i\0j\0", 8));

  prepare_text({.sources = {book}, .out = folder / "all", .val_fraction = 0});
  CHECK_THROWS_WITH(with_val_and_test(folder / "all", folder.path()),
                    Catch::Matchers::ContainsSubstring("--val-fraction"));
}

}  // namespace phasor::test
