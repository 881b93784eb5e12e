#include "datasets/io/file_names.h"

#include <catch2/catch_test_macros.hpp>

#include "tests/support/folder.h"

namespace phasor::test {

TEST_CASE("an annotation finds its file as Windows and macOS spell it", "[sources]") {
  const Folder folder;
  const fs::path composed = folder.write("a/caf\u00e9.jpg", "");
  const fs::path apart = folder.write("b/cafe\u0301.jpg", "");
  CHECK(file_named(folder.path(), "a/cafe\u0301.jpg") == composed);
  CHECK(file_named(folder.path(), ".\\b\\caf\u00e9.jpg") == apart);
  CHECK(file_named(folder.path(), "c/caf\u00e9.jpg") == folder / "c/caf\u00e9.jpg");

  const fs::path exact = folder.write("a/cafe\u0301.jpg", "");
  CHECK(file_named(folder.path(), "a/cafe\u0301.jpg") == exact);

  folder.write("Dog.JPG", "");
  CHECK(letter_case_remark(folder / "Dog.jpg").ends_with("that of Dog.JPG"));
  CHECK(letter_case_remark(folder / "Cat.jpg").empty());
}

}  // namespace phasor::test
