#include <sched.h>
#include <sys/resource.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "platform/core/random.h"
#include "platform/device/arena.h"
#include "tests/e2e/small_run.h"
#include "tests/support/tensors.h"

namespace phasor::test {

TEST_CASE("an arena never overlaps blocks, and joins them when they are freed", "[device]") {
  constexpr size_t kCapacity = 1 << 22;
  Arena arena(kCapacity);
  std::map<std::byte*, size_t> held;
  const RandomKey key(0);
  for (uint64_t turn = 0; turn < 2000; ++turn) {
    const size_t bytes = 1 + key.below(100000, turn);
    if (auto* block = static_cast<std::byte*>(arena.allocate(bytes))) {
      const auto [entry, is_new] = held.emplace(block, bytes);
      REQUIRE(is_new);
      if (std::next(entry) != held.end()) REQUIRE(block + bytes <= std::next(entry)->first);
      if (entry != held.begin())
        REQUIRE(std::prev(entry)->first + std::prev(entry)->second <= block);
    } else {
      arena.release(held.extract(std::next(held.begin(), bytes % held.size())).key());
    }
  }
  for (const auto& [block, bytes] : held) arena.release(block);
  CHECK(arena.allocate(kCapacity) != nullptr);
  CHECK(arena.allocate(1) == nullptr);
}

TEST_CASE("a large tensor that is made again touches no fresh page", "[device]") {
#ifdef __SANITIZE_ADDRESS__
  SKIP("this build keeps no freed tensors");
#endif
  keep_freed_tensor_memory();
  const auto faults_for_tensor = [] {
    rusage before{};
    rusage after{};
    getrusage(RUSAGE_SELF, &before);
    at::ones({64 << 20});
    getrusage(RUSAGE_SELF, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  faults_for_tensor();
  CHECK(faults_for_tensor() < 64);  // 256 MiB are 128 huge pages, or 65,536 small ones
}

TEST_CASE("a rank that is bound to one core takes one thread, and warns", "[device]") {
  const SmallRun small;
  const Arguments plan = small.arguments("run", {"train.threads=0", "--dry-run", "--json"});
  const auto run = [&](const std::string& binding) {
    Arguments command{"env", "-u", "OMP_NUM_THREADS", "mpirun", "-n", "1", "--bind-to", binding};
    for (const std::string& word : phasor_command(plan)) command.push_back(word);
    return Process(command).wait();
  };
  const ProcessResult free = run("none");
  CHECK_THAT(free.err, !Catch::Matchers::ContainsSubstring("--bind-to none"));
  if (Json::parse(free.out)["threads"] == 1) SKIP("only one core");
  const ProcessResult bound = run("core");
  CHECK(Json::parse(bound.out)["threads"] == 1);
  CHECK_THAT(bound.err, Catch::Matchers::ContainsSubstring("--bind-to none"));
}

}  // namespace phasor::test
