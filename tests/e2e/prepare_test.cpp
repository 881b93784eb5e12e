#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <thread>

#include "platform/core/json.h"
#include "tests/datasets/sample_text.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Arguments prepare(const Folder& folder, const std::string& out) {
  return {"prepare",       "text", folder / "source", "--out", folder / out,
          "--shard-bytes", "8192", "--json"};
}

}  // namespace

TEST_CASE("One rank and three prepare the same files", "[e2e][prepare]") {
  const Folder folder;
  // With 20 documents there are fewer parts than ranks, and validation takes a second pass.
  const int count = GENERATE(20, 400);
  const Texts documents = random_documents(count);
  folder.write("source/a.jsonl", json_lines({documents.begin(), documents.end() - 10}));
  for (int i = count - 10; i < count; ++i)
    folder.write(fmt::format("source/{}.txt", i), documents[i]);
  const std::string summary = phasor_output(prepare(folder, "one"));
  CHECK(phasor_output(prepare(folder, "three"), 3) == summary);
  const bool same = files_in(folder / "one") == files_in(folder / "three");
  CHECK(same);

  const Json splits = Json::parse(summary)["splits"];
  size_t tokens = 0;
  for (const std::string& text : documents) tokens += text.size() + 1;
  CHECK(splits["val"]["records"] > 0);
  CHECK(splits["train"]["records"] == count - splits["val"]["records"].get<int>());
  CHECK(splits["train"]["values"]["tokens"] ==
        tokens - splits["val"]["values"]["tokens"].get<size_t>());
}

TEST_CASE("A killed preparation continues inside a file, on other ranks", "[e2e][prepare]") {
  const Folder folder;
  folder.write("source/a.jsonl.gz", gzip(json_lines(random_documents(5000))));
  folder.write("source/b.jsonl", json_lines(random_documents(200)));
  const fs::path out = folder / "killed";
  // On a busy machine the program may finish before this process gets to kill it.
  for (int attempt = 0; attempt < 10 && !fs::exists(out / "preparing"); ++attempt) {
    fs::remove_all(out);
    Process process(phasor_command(prepare(folder, "killed")));
    while (process.running() && !fs::exists(out / "train-00000-0005.h5")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (process.running()) process.signal(SIGKILL);
    process.wait();
    if (fs::exists(out / "manifest.json")) fs::remove_all(out);
  }
  REQUIRE(fs::exists(out / "preparing"));
  fs::create_hard_link(out / "train-00000-0002.h5", folder / "kept");

  const ProcessResult resumed = run_phasor(prepare(folder, "killed"), 2);
  CHECK_THAT(resumed.err, ContainsSubstring("continuing"));
  CHECK(fs::equivalent(out / "train-00000-0002.h5", folder / "kept"));
  CHECK(resumed.out == phasor_output(prepare(folder, "whole")));
  const bool same = files_in(out) == files_in(folder / "whole");
  CHECK(same);
}

TEST_CASE("A mistake that one rank finds is printed once", "[e2e][prepare]") {
  const Folder folder;
  folder.write("source/a.txt", "fine");
  SECTION("while checking") {
    folder.write("source/b.txt", "caf\xE9");
    CHECK_THAT(phasor_mistake(prepare(folder, "data"), 3),
               ContainsSubstring("b.txt: invalid UTF-8"));
  }
  SECTION("while tokenizing") {
    folder.write("source/b.jsonl", json_lines(random_documents(1500)) + "{}\n");
    CHECK_THAT(phasor_mistake(prepare(folder, "data"), 3), ContainsSubstring("b.jsonl:1501: "));
  }
}

TEST_CASE("Control characters in names reach the terminal escaped", "[e2e][prepare]") {
  const Folder folder;
  const std::string name = "a\x1B[2J\a\xC2\x9B";
  const std::string shown = R"(a\u001b[2J\u0007\u009b)";
  folder.write("source/a.txt", "some text");
  folder.write("source/" + name + ".png", std::string(8, '\0'));
  const ProcessResult prepared =
      run_phasor({"prepare", "text", folder / "source", "--out", folder / name});
  for (const std::string& output :
       {prepared.err, prepared.out, phasor_output({"inspect", folder / name}),
        phasor_mistake({"inspect", folder / name / "absent"})}) {
    CHECK_THAT(output, ContainsSubstring(shown) && !ContainsSubstring("\x1B"));
  }
  const Json described = Json::parse(phasor_output({"inspect", folder / name, "--json"}));
  CHECK(described["path"] == (folder / name).string());
}

TEST_CASE("An empty corpus and a damaged data set each get one message", "[e2e][prepare]") {
  const Folder folder;
  create_folder(folder / "source");
  CHECK_THAT(phasor_mistake(prepare(folder, "data"), 2), ContainsSubstring("the corpus is empty"));

  const Arguments synthetic{"prepare", "synthetic", "--out", folder / "data", "--documents", "7"};
  CHECK_THAT(phasor_output(synthetic, 2), ContainsSubstring(" 7007 "));
  fs::resize_file(folder / "data/val-00000.h5", 500);
  const Arguments inspect{"inspect", folder / "data"};
  CHECK_THAT(phasor_mistake(inspect), ContainsSubstring("val-00000.h5: this shard is truncated"));
  fs::remove(folder / "data/train-00000.h5");
  CHECK_THAT(phasor_mistake(inspect), ContainsSubstring("train-00000.h5: this shard is in the"));
}

TEST_CASE("a shard that the disk has no room for ends in a message", "[prepare]") {
  const Folder folder;
  const Arguments prepare =
      phasor_command({"prepare", "text", folder.write("a.txt", std::string(20'000, 'x')),
                      "--tokenizer", "bytes", "--val-fraction", "0", "--out", folder / "data"});
  Arguments limited{"bash", "-c", R"(trap '' XFSZ; ulimit -f 16; exec "$@")", "bash"};
  limited.insert(limited.end(), prepare.begin(), prepare.end());
  const ProcessResult result = Process(limited).wait();
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Catch::Matchers::ContainsSubstring("is the disk full?"));
}

}  // namespace phasor::test
