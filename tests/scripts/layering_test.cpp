#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

ProcessResult check_layering(const fs::path& tree) {
  return Process({"bash", source_folder() / "scripts/layering.sh", tree}).wait();
}

TEST_CASE("the layering check accepts includes that follow the table", "[scripts]") {
  const Folder tree;
  tree.write("platform/a.h", "#include <vector>\n#include <ATen/ATen.h>\n");
  tree.write("models/b.cpp", "#include \"encodings/e.h\"\n#include \"models/b.h\"\n");
  tree.write("datasets/c.cpp", "// #include \"models/b.h\"\n#include \"platform/a.h\"\n");
  tree.write("launch/d.cpp", "#include \"checkpoints/c.h\"\n");
  const ProcessResult result = check_layering(tree.path());
  CHECK(result.status == 0);
  CHECK(result.err.empty());
}

TEST_CASE("the layering check names the line of an include against the table", "[scripts]") {
  const auto [file, line] = GENERATE(table<std::string, std::string>({
      {"platform/ops/a.cu", "#include \"encodings/e.h\""},
      {"encodings/a.h", "#include \"models/m.h\""},
      {"models/a.cpp", "#include <datasets/d.h>"},
      {"datasets/a.cpp", "  #  include \"checkpoints/c.h\""},
      {"checkpoints/a.cpp", "#include \"platform/../models/m.h\""},
      {"checkpoints/a.cpp", "#include \"../launch/l.h\""},
      {"launch/tasks/video/a.cpp", "#include \"launch/tasks/text/t.h\""},
      {"launch/report/a.cpp", "#include \"launch/tasks/text/t.h\""},
      {"launch/tasks/a.cpp", "#include \"launch/tasks/text/t.h\""},
      {"launch/a.cpp", "#include \"tests/support/folder.h\""},
  }));
  const Folder tree;
  tree.write(file, "#include <vector>\n" + line + "\n");
  const ProcessResult result = check_layering(tree.path());
  CHECK(result.status == 1);
  CHECK_THAT(result.err, ContainsSubstring(file + ":2: includes "));
}

TEST_CASE("the layering check refuses a circle of subfolders, at any depth", "[scripts]") {
  // Each file includes the next, and the last one a neighbour of the first.
  using Files = std::vector<std::string>;
  const Files files = GENERATE(Files{"platform/a/x.h", "platform/b/x.h"},
                               Files{"launch/a/x.h", "launch/b/deep/x.h", "launch/c/x.h"},
                               Files{"datasets/image/a/x.h", "datasets/image/b/x.h"},
                               Files{"models/a/x.h", "models/a/deep/x.h"});
  const Folder tree;
  const auto include = [&](const std::string& file, const std::string& header) {
    tree.write(file, "#include \"" + header + "\"\n");
  };
  for (size_t index = 0; index + 1 < files.size(); ++index) include(files[index], files[index + 1]);
  CHECK(check_layering(tree.path()).status == 0);
  include(files.back(), fs::path(files.front()).replace_filename("y.h"));
  const ProcessResult result = check_layering(tree.path());
  CHECK(result.status == 1);
  CHECK_THAT(result.err, ContainsSubstring("closes the circle"));
}

TEST_CASE("lint names two types that the linker would take for one", "[scripts]") {
  const Folder tree;
  const auto check = [&](const std::string& second) {
    return Process({"bash", source_folder() / "scripts/unique-types.sh",
                    tree.write("a.h", "namespace phasor {\nclass Box final {\n};\n"),
                    tree.write("b.cpp", second)})
        .wait();
  };
  CHECK(check("namespace phasor {\nstruct Box;\nnamespace {\nstruct Box {\n").status == 0);
  CHECK(check("namespace phasor::ops {\nstruct Box {\n").status == 0);
  const ProcessResult twice =
      check("namespace phasor {\nnamespace {\n}  // namespace\nenum class Box : int { A };\n");
  CHECK(twice.status == 1);
  CHECK_THAT(twice.err, ContainsSubstring("b.cpp:4: phasor::Box is also defined in"));
}

}  // namespace
}  // namespace phasor::test
