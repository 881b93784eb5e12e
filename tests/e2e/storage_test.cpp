#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "checkpoints/store.h"
#include "datasets/shards/dataset.h"
#include "platform/core/checksum.h"
#include "tests/checkpoints/sample.h"
#include "tests/e2e/small_dense_run.h"
#include "tests/e2e/small_sweep.h"
#include "tests/e2e/small_video_run.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// `command`, with a fault on the files whose path holds `text` that strikes once.
ProcessResult with_one_fault(const Folder& folder, const std::string& fault,
                             const std::string& text, const Arguments& command) {
  const fs::path armed = folder.write("switches/" + fault + ".once", "");
  ProcessResult result =
      Process(joined(with_faults({fault + "=" + text,
                                  "PHASOR_FAULT_SWITCHES=" + armed.parent_path().string()}),
                     phasor_command(command)))
          .wait();
  REQUIRE_FALSE(fs::exists(armed));
  return result;
}

std::map<std::string, std::string> checksums_in(const fs::path& folder) {
  std::map<std::string, std::string> sums;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) sums[fs::relative(entry, folder)] = checksum_of_file(entry);
  }
  return sums;
}

}  // namespace

TEST_CASE("storage that fails once changes nothing of a run", "[storage]") {
  const SmallRun small;
  const Arguments settings{"checkpoint.every=5"};
  const Losses expected = small.train("calm", settings);
  int number = 0;
  for (const auto& [fault, text] : {std::pair{"PHASOR_FAILING_READS", "train-0"},
                                    {"PHASOR_STALE_READS", "data/manifest.json"},
                                    {"PHASOR_FULL_DISK", "metrics.jsonl"},
                                    {"PHASOR_FAILING_CLOSE", "events.out"},
                                    {"PHASOR_FAILING_CLOSE", "step-00000020.partial/manifest"}}) {
    CAPTURE(fault, text);
    const std::string run = fmt::format("run-{}", ++number);
    const ProcessResult result = with_one_fault(small, fault, text, small.arguments(run, settings));
    INFO(result.err);
    REQUIRE(result.status == 0);
    CHECK(small.losses(run) == expected);
    verify_checkpoint(small.checkpoint(run, 20));
    CHECK(small.state_checksums(run, 20) == small.state_checksums("calm", 20));
  }
}

TEST_CASE("a checkpoint that cannot be read just now is not damaged", "[storage][.slow]") {
  const SmallRun small;
  small.train("run", {"checkpoint.every=5"});
  const Arguments longer = small.arguments("run", {"train.steps=21"});
  const ProcessResult lasting =
      Process(joined(with_faults({"PHASOR_FAILING_READS=20/adam_mean"}), phasor_command(longer)))
          .wait();
  CHECK(lasting.status == 1);
  CHECK_THAT(lasting.err, ContainsSubstring("Input/output error"));
  CHECK_THAT(with_one_fault(small, "PHASOR_FAILING_READS", "20/manifest.json", longer).err,
             ContainsSubstring("resumes from " + small.checkpoint("run", 20).string()));
  CHECK(names_in(small / "run/checkpoints") == Arguments{"step-00000020", "step-00000021"});
}

TEST_CASE("a lasting read error on one rank ends a run with all its steps saved",
          "[storage][.slow]") {
  const SmallRun small;
  const Arguments settings{"train.steps=1e6", "checkpoint.every=0", "eval.every=0",
                           "train.shard=optimizer"};
  const Arguments faults = with_faults(
      {"PHASOR_FAILING_READS=train-0", "PHASOR_FAULT_SWITCHES=" + small.path().string()});
  Job job(with_one_odd_rank(small.arguments("run", settings), 2, 1, faults));
  const fs::path metrics = small / "run/metrics.jsonl";
  await("it trains", [&] { return fs::exists(metrics) && !fs::is_empty(metrics); });
  small.write("PHASOR_FAILING_READS", "");
  const ProcessResult result = job.wait();
  CHECK(result.status == 1);
  CHECK_THAT(result.err, ContainsSubstring("rank 1 on") && ContainsSubstring("Input/output"));
  verify_checkpoint(small.checkpoint("run", std::ssize(small.losses("run"))));
}

TEST_CASE("an error that is reported only at close fails the command", "[storage][.slow]") {
  const SmallRun small;
  const bool trains = GENERATE(true, false);
  const std::string text = trains ? "partial/manifest.json" : ".scratch";
  const Arguments command =
      trains ? small.arguments("run") : Arguments{"prepare", "synthetic", "--out", small / "again"};
  const ProcessResult result =
      Process(joined(with_faults({"PHASOR_FAILING_CLOSE=" + text}), phasor_command(command)))
          .wait();
  CHECK(result.status == 1);
  CHECK_THAT(result.err, ContainsSubstring("Disk quota exceeded"));
}

TEST_CASE("a run goes on when its stderr is full, closed or a broken pipe", "[storage][.slow]") {
  const SmallRun small;
  int number = 0;
  for (const char* script : {R"("$@" 2>/dev/full)", R"("$@" 2>&-)", R"("$@" 2>&1 | true)"}) {
    CAPTURE(script);
    const std::string run = fmt::format("run-{}", ++number);
    Process(joined({"sh", "-c", script, "sh"}, phasor_command(small.arguments(run)))).wait();
    CHECK(small.results(run)["status"] == "done");
    CHECK(small.losses(run).size() == 20);
  }
}

TEST_CASE("a run goes on saving when its TensorBoard folder is removed", "[storage]") {
  const SmallRun small;
  Job job(phasor_command(small.arguments("run", {"train.steps=1e6", "checkpoint.every=5"})));
  job.await_checkpoint(small / "run", 5);
  fs::rename(small / "run/tensorboard", small / "elsewhere");
  job.await_checkpoint(small / "run", 100);
  CHECK(fs::exists(small / "run/tensorboard"));
}

TEST_CASE("a job writes nothing into a folder that has taken the name of its own",
          "[storage][.slow]") {
  const SmallSweep small;
  const bool is_sweep = GENERATE(false, true);
  const auto command = [&](const Arguments& more) {
    return is_sweep ? small.sweep("out", "sweep.grid.seed = [0, 1]", more)
                    : joined(small.arguments("out"), more);
  };
  Job old(phasor_command(command({"--set=train.steps=1e6", "--set=checkpoint.every=1"})));
  old.await_checkpoint(small / (is_sweep ? "out/seed=0" : "out"), 3);
  old.signal(SIGSTOP);
  fs::rename(small / "out", small / "moved");
  phasor_output(command({"--set=encoding.name=none"}));
  small.write("out/STOP", "");
  const auto before = checksums_in(small / "out");
  old.signal(SIGCONT);
  const ProcessResult result = old.wait();
  CHECK(result.status == 2);
  CHECK_THAT(result.err, ContainsSubstring("was moved or removed"));
  CHECK(checksums_in(small / "out") == before);
}

TEST_CASE("a shard that is replaced under its reader is noticed", "[storage]") {
  const Folder folder;
  // Their shards have the same layout, so every block passes its checksum.
  for (const std::string name : {"a", "b"}) {
    phasor_output({"prepare", "text", folder.write(name + ".txt", std::string(9000, name[0])),
                   "--val-fraction", "0", "--out", folder / name});
  }
  const Dataset data(folder / "a");
  const FieldReader tokens = data.field("train", "tokens");
  CHECK(tokens.values(100, 1)[0] == 'a');
  const std::string shard = data.manifest().splits.at("train").front().file;
  fs::copy_file(folder / "b" / shard, folder / "a" / shard, fs::copy_options::overwrite_existing);
  REQUIRE_REFUSED(tokens.values(100, 1), "was replaced by other data");
}

TEST_CASE("preparing again rebuilds a damaged or missing shard, and no other", "[storage]") {
  const Folder folder;
  Arguments prepare{"prepare",   "synthetic",
                    "--task",    GENERATE("text", "image", "video", "detect"),
                    "--samples", "30"};
  if (prepare[3] == "text") {
    prepare = {"prepare",
               "text",
               source_folder() / "docs/training.md",
               source_folder() / "docs/sweeps.md",
               source_folder() / "README.md",
               "--val-fraction",
               "0.3"};
  }
  prepare = joined(prepare, {"--out", folder / "data"});
  phasor_output(prepare);
  const auto before = checksums_in(folder / "data");
  const Manifest manifest = read_manifest(folder / "data");
  const fs::path train = folder / "data" / manifest.splits.at("train").front().file;
  const fs::path val = folder / "data" / manifest.splits.at("val").front().file;
  const auto written = fs::last_write_time(val);
  flip_bit(train, fs::file_size(train) - 100);
  phasor_output(prepare);
  CHECK(checksums_in(folder / "data") == before);
  CHECK(fs::last_write_time(val) == written);
  fs::remove(val);
  phasor_output(prepare);
  CHECK(checksums_in(folder / "data") == before);
}

TEST_CASE("a report replaces only the files that a report wrote", "[storage]") {
  const SmallSweep small;
  for (const char* name : {"out/results.md", "out/report.html"}) small.write(name, "mine");
  CHECK_THAT(phasor_output(small.sweep("out", "sweep.grid.seed = [0]")),
             ContainsSubstring("report.phasor.html"));
  small.write("out/results.tex", "edited");
  phasor_output(small.sweep("out", "sweep.grid.seed = [0, 1]"));
  const auto content = [&](const char* name) { return read_file(small / "out" / name, 1 << 24); };
  CHECK(content("results.md") == "mine");
  CHECK(content("report.html") == "mine");
  CHECK(content("results.tex") == "edited");
  CHECK_THAT(content("results.csv"), ContainsSubstring("seed=1"));
  CHECK_THAT(content("results.phasor.md"), ContainsSubstring("±"));
  CHECK_FALSE(fs::exists(small / "out/results.phasor.phasor.md"));
}

TEST_CASE("what a killed export left is replaced, and a user's folder is not", "[storage][.slow]") {
  const SmallRun small;
  small.train("run", {"train.steps=1", "encoding.name=learned"});
  small.write("model.partial/notes.txt", "mine");
  const Arguments command{"export", small / "run", "--out", small / "model"};
  for (int attempt = 0; attempt < 2; ++attempt) {
    Job job(joined({"prlimit", "--fsize=1000", "--core=0"}, phasor_command(command)));
    CHECK(job.wait().status == 128 + SIGXFSZ);
  }
  CHECK(fs::exists(small / "model.partial.partial"));
  phasor_output(command);
  Arguments names = names_in(small.path());
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("model"); });
  CHECK(names == Arguments{"model", "model.partial"});
  CHECK_FALSE(names_in(small / "model").front().starts_with("."));
}

TEST_CASE("eval and report print their scores for a folder that is read-only", "[storage][.slow]") {
  const SmallDenseRun small("dino");
  small.train("run", {"train.steps=1"});
  const auto in_read_only = [&](const Arguments& command) {
    const Arguments mount{"env",
                          "TMPDIR=" + small.path().string(),
                          "unshare",
                          "--user",
                          "--map-root-user",
                          "--mount",
                          "sh",
                          "-c",
                          R"(mount --bind -o ro "$0" "$0" && exec "$@")",
                          small / "run"};
    return Process(joined(mount, command)).wait();
  };
  if (in_read_only({"true"}).status != 0) SKIP("needs the right to make a mount namespace");
  for (const char* command : {"eval", "report"}) {
    const ProcessResult result = in_read_only(phasor_command({command, small / "run"}));
    CHECK(result.status == 0);
    CHECK_THAT(result.out, ContainsSubstring("AP"));
    CHECK_THAT(result.err, ContainsSubstring("read-only"));
  }
}

TEST_CASE("a run resumes and forks without the model that it started from", "[storage][.slow]") {
  const auto check = [](const SmallRun& small, const std::string& config) {
    small.train("first", {"train.steps=1"});
    small.write("small.toml", config + "model.init = \"first\"\nlog.every = 1\n");
    const Arguments settings{"train.steps=3", "train.global_batch=2", "train.device=cpu"};
    const Losses expected = small.train("calm", settings);
    small.write("run/STOP", "");
    REQUIRE(run_phasor(small.arguments("run", settings)).status == 75);
    fs::remove_all(small / "first");
    small.train("fork", joined(settings, {"--fork", small / "run"}));
    CHECK(small.train("run", settings) == expected);
    CHECK(small.state_checksums("fork", 3) == small.state_checksums("calm", 3));
  };
  check(SmallVideoRun(),
        "task = \"video\"\ndata = { path = \"shapes\", frames = 4, sequence_length = 64 }\n");
  check(SmallDenseRun("upernet"),
        "task = \"segment\"\ndata = { path = \"scenes\", image_size = 28 }\n");
}

}  // namespace phasor::test
