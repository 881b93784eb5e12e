#include "datasets/io/read_ahead.h"

#include <atomic>
#include <catch2/generators/catch_generators.hpp>

#include "datasets/io/threads.h"
#include "tests/datasets/sample_text.h"

namespace phasor::test {

using Job = ReadAhead<int>::Job;

TEST_CASE("Reading ahead keeps the order and stays within its capacity", "[datasets][io]") {
  std::atomic<int> started = 0;
  ReadAhead<int> numbers(
      [&]() -> std::optional<Job> {
        if (started == 500) return std::nullopt;
        return Job{[number = started++] { return number; }, 2};
      },
      GENERATE(0, 1, 5), 10);
  for (int i = 0; i < 500; ++i) {
    REQUIRE(numbers.next() == i);
    REQUIRE(started <= i + 1 + 5);
  }
  CHECK_FALSE(numbers.next());
  CHECK_FALSE(numbers.next());
}

TEST_CASE("A producer's error arrives after the results before it", "[datasets][io]") {
  int started = 0;
  ReadAhead<int> numbers(
      [&]() -> std::optional<Job> {
        if (started == 2) fail("no third");
        return Job{[number = started++] { return number; }};
      },
      GENERATE(0, 3), 10);
  CHECK(numbers.next() == 0);
  CHECK(numbers.next() == 1);
  REQUIRE_REFUSED(numbers.next(), "no third");
}

TEST_CASE("Of several threads' errors, the lowest index is reported", "[datasets][io]") {
  const auto work = [](int64_t index) {
    if (index >= 40) fail("index {}.", index);
  };
  REQUIRE_REFUSED(for_each_index(1000, 6, work), "index 40.");
}

}  // namespace phasor::test
