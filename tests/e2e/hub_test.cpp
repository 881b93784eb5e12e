#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>

#include "tests/datasets/text/tokenizers/sample_pieces.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// An `hf` that notes its arguments, and then runs `body` in its folder.
struct ScriptedHub : Folder {
  explicit ScriptedHub(const std::string& body) {
    fs::permissions(write("hf", "#!/bin/sh\ncd \"${0%/*}\"\necho \"$@\" >>calls\n" + body),
                    fs::perms::owner_all);
  }

  ProcessResult run(const Arguments& arguments) const {
    Arguments command = phasor_command(arguments);
    command.insert(command.begin(),
                   {"env", fmt::format("PATH={}:{}", path().string(), std::getenv("PATH"))});
    return Process(command).wait();
  }

  std::string calls() const { return read_file(path() / "calls", 1 << 20); }
};

}  // namespace

TEST_CASE("A repository that hf refuses shows its error, after one call", "[hub]") {
  const ScriptedHub hub(
      "echo 'Hint: a new version is out.\nError: Access denied.\nIt requires approval.' >&2\nexit "
      "1");
  const ProcessResult result = hub.run({"import", "hf:owner/gated", "--out", hub / "out"});
  CHECK(result.status == 2);
  CHECK_THAT(result.err, ContainsSubstring("Error: Access denied. It requires approval.") &&
                             !ContainsSubstring("Hint"));
  CHECK(hub.calls() == "download owner/gated --include=config.json --quiet\n");
}

TEST_CASE("Files are read where hf says, at the revision that is named", "[hub]") {
  const ScriptedHub hub("echo \"$PWD/any where\"");
  hub.write("any where/tokenizer.model", SamplePieces().file());
  const Arguments prepare{"prepare",    "text",        hub.write("a.txt", "ab c"), "--out",
                          hub / "data", "--tokenizer", "hf:owner/name@refs/pr/1"};
  const ProcessResult unsure = hub.run(prepare);
  CHECK(unsure.status == 2);
  CHECK_THAT(unsure.err, ContainsSubstring("cannot tell whether it has tokenizer_config.json"));

  hub.write("any where/tokenizer_config.json", "{}");
  const ProcessResult result = hub.run(prepare);
  INFO(result.err);
  CHECK(result.status == 0);
  CHECK_THAT(hub.calls(), ContainsSubstring("download owner/name --include=tokenizer.json "
                                            "--revision=refs/pr/1 --quiet\n"));
}

}  // namespace phasor::test
