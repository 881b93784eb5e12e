#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <complex>

#include "platform/core/json.h"
#include "tests/support/program.h"

namespace phasor::test {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("encodings show gives RoPE's scores, also for a fresh CARoPE", "[encodings]") {
  for (const char* name : {"rope", "carope"}) {
    const Json scores =
        Json::parse(phasor_output({"encodings", "show", name, "--layout", "text:7", "--head-dim",
                                   "8", "--set", "encoding.base=100", "--json"}))["scores"];
    REQUIRE(scores.size() == 7);
    for (int entry = 0; entry < 49; ++entry) {
      const int m = entry / 7;
      const int n = entry % 7;
      double expected = 0;
      for (int i = 0; i < 8; i += 2) {
        const std::complex query(std::sin(i + 1), std::sin(i + 2));
        const std::complex key(std::cos((2 * i) + 1), std::cos((2 * i) + 3));
        expected +=
            (query * std::conj(key) * std::polar(1.0, (m - n) * std::pow(100, -i / 8.0))).real();
      }
      CHECK(std::abs(scores[m][n].get<double>() - expected) < 1e-5);
    }
  }
}

TEST_CASE("encodings list names each encoding with its options", "[encodings]") {
  const std::string text = phasor_output({"encodings", "list"});
  for (const char* words :
       {"none:", "learned:", "sinusoidal:", "alibi:", "carope:", "\nrope:", "base = 10000"}) {
    CHECK_THAT(text, ContainsSubstring(words));
  }
  CHECK_THAT(phasor_mistake({"encodings", "shwo"}), ContainsSubstring("nearest command is show"));
  CHECK_THAT(phasor_mistake({"encodings", "show", "rope", "--layout", "text:4000"}),
             ContainsSubstring("at most 2048 tokens"));
}

}  // namespace phasor::test
