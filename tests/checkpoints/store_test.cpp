#include "checkpoints/store.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <functional>
#include <random>

#include "tests/checkpoints/sample.h"
#include "tests/support/folder.h"

namespace phasor {
namespace {

using Catch::Matchers::ContainsSubstring;
using Names = std::vector<std::string>;
using test::names_in;
using test::sample_checkpoint;

std::optional<fs::path> newest_whole(CheckpointStore& store) {
  return store.load_newest(verify_checkpoint);
}

pid_t in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    work();
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

int wait_for(pid_t child) {
  REQUIRE(child > 0);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

// Saves step 2 in a process that may not write all of its weights, and returns how that ended.
int save_without_room(CheckpointStore& store, void (*on_overflow)(int)) {
  Checkpoint large = sample_checkpoint(2);
  large.groups["model"]["w"] = at::ones({4096});
  return wait_for(in_child([&] {
    const rlimit limit{.rlim_cur = 8192, .rlim_max = 8192};
    if (std::signal(SIGXFSZ, on_overflow) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0)
      return;
    store.save(large);
  }));
}

TEST_CASE("the last checkpoints, the best and the milestones are kept", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder / "c", {.keep_last = 2});
  CHECK_FALSE(store.latest());
  CHECK_FALSE(newest_whole(store));
  CHECK_FALSE(fs::exists(folder / "c"));
  for (int step = 1; step <= 10; ++step) {
    Checkpoint checkpoint = sample_checkpoint(step, std::abs(step - 3));
    if (step == 5) checkpoint.score.reset();
    checkpoint.milestone = step == 4;
    store.save(checkpoint);
  }
  CHECK(names_in(folder / "c") ==
        Names{"step-00000003", "step-00000004", "step-00000009", "step-00000010"});
  CHECK(store.best() == folder / "c/step-00000003");
  CHECK(store.latest() == folder / "c/step-00000010");

  folder.write("c/step-00000003.mine/notes.txt", "");
  CheckpointStore(folder / "c", {.keep_last = 0, .keep_best = false}).save(sample_checkpoint(11));
  CHECK(names_in(folder / "c") == Names{"step-00000003.mine", "step-00000004", "step-00000011"});
}

TEST_CASE("saving a step again replaces it", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {});
  store.save(sample_checkpoint(1));
  CHECK(read_checkpoint_state(store.save(sample_checkpoint(1, 2.5))).score == 2.5);
  CHECK(names_in(folder.path()) == Names{"step-00000001"});
}

TEST_CASE("a replacement that was killed between its renames is undone", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {});
  const fs::path first = store.save(sample_checkpoint(1));
  fs::rename(first, folder / "step-00000001.replaced");
  CHECK(newest_whole(store) == first);
}

TEST_CASE("scores on another basis are not compared, and each basis keeps its best",
          "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {.keep_last = 1});
  for (int step = 1; step <= 5; ++step) {
    Checkpoint checkpoint = sample_checkpoint(step, step);
    checkpoint.score_basis = step < 3 ? 100 : 200;
    store.save(checkpoint);
  }
  CHECK(names_in(folder.path()) == Names{"step-00000001", "step-00000003", "step-00000005"});
  CHECK(store.best() == folder / "step-00000003");
}

TEST_CASE("a damaged checkpoint is set aside and the one before is used", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {});
  const fs::path first = store.save(sample_checkpoint(1));
  fs::resize_file(store.save(sample_checkpoint(2)) / "model.safetensors", 100);
  CHECK(newest_whole(store) == first);
  fs::remove(store.save(sample_checkpoint(2)) / "manifest.json");
  CHECK(newest_whole(store) == first);
  store.save(sample_checkpoint(2));
  CHECK(names_in(folder.path()) == Names{"step-00000001", "step-00000002", "step-00000002.damaged",
                                         "step-00000002.damaged-2"});
}

TEST_CASE("without a usable checkpoint a run is refused and nothing moves", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {});
  const fs::path first = store.save(sample_checkpoint(1));
  const fs::path second = store.save(sample_checkpoint(2));
  SECTION("all are damaged") {
    for (const fs::path& path : {first, second}) test::flip_bit(path / "adam_mean.safetensors", 99);
    CHECK_THROWS_WITH(newest_whole(store), ContainsSubstring("no checkpoint of this run"));
  }
  SECTION("the newest has a later format") {
    write_json(second / "manifest.json", {{"format", "phasor-checkpoint"}, {"version", 99}});
    CHECK_THROWS_WITH(newest_whole(store), ContainsSubstring("version 99"));
  }
  CHECK(names_in(folder.path()) == Names{"step-00000001", "step-00000002"});
}

TEST_CASE("a writer killed in the middle of a file leaves the last checkpoint", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {.keep_last = 1});
  const fs::path first = store.save(sample_checkpoint(1));
  REQUIRE(WIFSIGNALED(save_without_room(store, [](int) { kill(getpid(), SIGKILL); })));
  REQUIRE(fs::file_size(folder / "step-00000002.partial/model.safetensors") == 8192);
  CHECK(store.latest() == first);
  CHECK(newest_whole(store) == first);
  store.save(sample_checkpoint(3));
  CHECK(names_in(folder.path()) == Names{"step-00000003"});
}

TEST_CASE("a write that finds no room fails and leaves the last checkpoint", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {.keep_last = 1});
  const fs::path first = store.save(sample_checkpoint(1));
  CHECK(WEXITSTATUS(save_without_room(store, SIG_IGN)) == 1);
  CHECK(names_in(folder.path()) == Names{"step-00000001"});
  CHECK(newest_whole(store) == first);
}

TEST_CASE("kills while saving and pruning leave only whole checkpoints", "[checkpoints]") {
  const test::Folder folder;
  CheckpointStore store(folder.path(), {.keep_last = 1});
  Checkpoint checkpoint = sample_checkpoint(0);
  store.save(checkpoint);
  std::mt19937 random(GENERATE(1, 2));
  for (int round = 0; round < 15; ++round) {
    const pid_t child = in_child([&] {
      for (int i = 0; i < 10'000; ++i, ++checkpoint.step) store.save(checkpoint);
    });
    REQUIRE(child > 0);
    usleep(random() % 40'000);
    kill(child, SIGKILL);
    wait_for(child);
    const auto checkpoints = store.list();
    REQUIRE_FALSE(checkpoints.empty());
    for (const auto& [step, path] : checkpoints) CHECK_NOTHROW(verify_checkpoint(path));
    CHECK(checkpoints.rbegin()->first >= checkpoint.step - 1);
    checkpoint.step = checkpoints.rbegin()->first + 1;
  }
}

}  // namespace
}  // namespace phasor
