#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "launch/cli/command_line.h"
#include "platform/core/text.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor::test {

TEST_CASE("completion offers what may stand at the cursor", "[cli]") {
  const auto [head, tail, answer] = GENERATE(table<std::string, std::string, std::string>(
      {{"phasor ", "e", "words encodings eval export "},
       {"phasor ", "--", "words --help --version "},
       {"phasor prepare ", "s", "words synthetic "},
       {"phasor nothing ", "", "words "},
       {"phasor eval run ", "--by-c", "words --by-class "},
       {"phasor train --dry-run --out x ", "imagenet/vit-s", "paths imagenet/vit-small "},
       {"phasor train --ranks ", "", "words "},
       {"phasor train demo --set ", "optimizer.b",
        "words optimizer.backbone_rate= optimizer.betas= "},
       {"phasor train demo --set ", "encoding.rope.ba", "words encoding.rope.base= "},
       {"phasor train demo --set=train.device=", "c", "words cpu cuda "},
       {"phasor train demo --set train.exact=", "", "words false true "},
       {"phasor encodings check ", "rope+al", "words rope+alibi "},
       {"phasor help ", "k", "words keys "},
       {"phasor help encodings ", "", "words check list new show "},
       {"phasor help keys ", "seg", "words segment "},
       {"phasor completion ", "", "words bash zsh "}}));
  CAPTURE(head, tail);
  std::string found = complete_line(head, tail);
  std::ranges::replace(found, '\n', ' ');
  CHECK(found == answer);
}

TEST_CASE("Tab completes a line in a real shell, and runs nothing in it", "[cli]") {
  const std::string shell = GENERATE("bash", "zsh");
  const std::string missing =
      Process({"bash", "-c", R"(for p; do hash "$p" || echo "$p"; done)", "-", shell, "script"})
          .wait()
          .out;
  if (!missing.empty()) SKIP("not installed: " << missing);
  const Folder folder;
  for (const char* file : {"my configs/a b.toml", "my configs/a b.txt", "runs/lr=0.1/x:y.png",
                           "odd$(touch ran).toml", "home/weights.bin"})
    folder.write(file, "");
  // What is typed after `phasor`, and the arguments that it becomes.
  const std::vector<std::pair<std::string, std::string>> lines{
      {"prep\tte\t--val\t1", "prepare|text|--val-fraction|1|"},
      {"train imagen\tvit-sm\t--set train.prec\tbf\tx",
       "train|imagenet/vit-small|--set|train.precision=bf16|x|"},
      {"train x --set=encoding.name=rope+ali\t", "train|x|--set=encoding.name=rope+alibi|"},
      {"train my\t\tx", "train|my configs/a b.toml|x|"},
      {"train \"my configs/a\tx", "train|my configs/a b.toml|x|"},
      {"classify run runs/lr=0.1/x:\t", "classify|run|runs/lr=0.1/x:y.png|"},
      {"eval ru\t\t --set data.path=my\t", "eval|runs/lr=0.1|--set|data.path=my configs|"},
      {"import ~/we\t", "import|" + (folder / "home/weights.bin|").string()},
      {"train od\t", "train|odd$(touch ran).toml|"},
      {"train '$(touch ran)' --dr\t", "train|$(touch ran)|--dry-run|"}};
  // The function notes its arguments in place of running them, but passes on those of completion.
  std::string typed = shell == "zsh" ? "autoload compinit; compinit -uD\n" : "";
  typed += fmt::format("source <(\"$PROGRAM\" completion {})\n", shell);
  typed += R"(phasor() { if [[ $1 == --complete ]]; then "$PROGRAM" "$@"; )"
           R"(else printf '%s|' "${@%/}" >>noted; echo >>noted; fi; })"
           "\n";
  std::string expected;
  for (const auto& [keys, arguments] : lines) {
    typed += "phasor " + keys + "\n";
    expected += arguments + "\n";
  }
  folder.write("typed", typed + "exit\n");
  const ProcessResult result =
      Process({"env", "-C", folder.path(), "HOME=" + (folder / "home").string(), "TERM=vt100",
               "INPUTRC=/dev/null", "SHELL=/bin/sh", "PROGRAM=" + phasor_command({})[0], "sh", "-c",
               R"(timeout 120 script -qc "$0" /dev/null <typed)",
               shell == "bash" ? "bash --norc -i" : "zsh -fi"})
          .wait();
  INFO(shell << result.out << result.err);
  CHECK(read_file(folder / "noted", 1 << 20) == expected);
  CHECK(!fs::exists(folder / "ran"));
}

}  // namespace phasor::test
