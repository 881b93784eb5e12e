#ifdef PHASOR_PARQUET

#include "tests/datasets/sample_text.h"
#include "tests/datasets/text/readers/sample_sources.h"
#include "tests/support/folder.h"

namespace phasor::test {

TEST_CASE("A folder of save_to_disk gives its splits, and nothing else", "[datasets][sources]") {
  const Folder folder;
  const Texts documents = random_documents(25);
  folder.write("source/dataset_dict.json", R"({"splits": ["train", "validation"]})");
  folder.write("source/train/data-00000-of-00001.arrow", arrow_stream(documents));
  folder.write("source/train/cache-0a1b.arrow", arrow_stream({"mapped"}));
  folder.write("source/train/state.json", R"({"_split": "train"})");
  folder.write("source/validation/data-00000-of-00001.arrow", arrow_stream({"a", "", "b"}));
  prepare_text({.sources = {folder / "source"}, .out = folder / "data"});
  CHECK(stored_documents(folder / "data") == documents);
  CHECK(stored_documents(folder / "data", "val") == Texts{"a", "b"});
}

TEST_CASE("An Arrow file without whole texts is refused", "[datasets][sources]") {
  const Folder folder;
  const auto prepare = [&](const std::string& bytes) {
    prepare_text(options_for(folder.write("a.arrow", bytes), folder / "data"));
  };
  const std::string whole = arrow_stream({"one", "two", std::string(100, 'x')});
  REQUIRE_REFUSED(prepare(arrow_stream({"a"}, "body")), "found body; --text-field");
  REQUIRE_REFUSED(prepare(whole.substr(0, whole.size() - 50)), "after 1 batches of rows");
  REQUIRE_REFUSED(prepare(arrow_stream({"caf\xE9"})), "UTF8");
  REQUIRE_REFUSED(prepare(""), "a.arrow: not a readable Arrow file");
}

}  // namespace phasor::test

#endif
