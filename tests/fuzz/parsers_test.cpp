#include "tests/fuzz/parsers.h"

#include <catch2/catch_test_macros.hpp>

#include "datasets/image/augment/random_stream.h"
#include "platform/core/error.h"

namespace phasor::test {
namespace {

std::string mutated(std::string bytes, RandomStream& draws) {
  const auto place = static_cast<size_t>(draws.below(std::ssize(bytes)));
  switch (draws.below(5)) {
    case 0:
      return bytes.substr(0, place);
    case 1:
      return bytes.insert(place, "9999999999");
    case 2:
      return bytes.replace(place, 4, "\xFF\xFF\xFF\x7F");
    case 3:
      return bytes.erase(place, 1);
    default:
      bytes[place] = static_cast<char>(draws.below(256));
      return bytes;
  }
}

}  // namespace

TEST_CASE("a parser takes its samples, and reads or refuses them when they are damaged", "[fuzz]") {
  for (const auto& [name, parser] : fuzzed_parsers()) {
    CAPTURE(name);
    const Folder scratch;
    RandomStream draws(RandomKey(0).with(name));
    int refused = 0;
    for (const std::string& sample : parser.samples(scratch)) {
      REQUIRE_NOTHROW(parser.read(sample, scratch));
      for (int trial = 0; trial < 60; ++trial) {
        try {
          parser.read(mutated(sample, draws), scratch);
        } catch (const UserError&) {
          ++refused;
        }
      }
    }
    CHECK(refused > 0);
  }
}

}  // namespace phasor::test
