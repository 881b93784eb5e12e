#include <fmt/ranges.h>

#include "launch/check/encoding_checks.h"
#include "tests/support/devices.h"
#include "tests/support/small_model.h"

namespace phasor::test {
namespace {

void check_registry(at::Device device) {
  auto all = encoding_settings();
  all.push_back({"encoding.name=rope", "encoding.scaling=yarn", "encoding.factor=4",
                 "encoding.original_length=8"});
  all.push_back({"encoding.name=rpb"});
  all.push_back({"encoding.name=rope_mixed+rpb", "encoding.rpb.resize=bicubic"});
  all.push_back({"encoding.name=rope_axial+learned"});
  all.push_back(
      {"encoding.name=rollpe_continuous", "encoding.wavelength=1.7", "encoding.nyquist=cosine"});
  for (const auto& settings : all) {
    Config config(parse_overrides(settings), "the test");
    const EncodingChoice choice = read_encoding_choice(config);
    for (const Finding& finding : check_encoding({choice, config, {2, 4, 4, 16, 64}, device})) {
      CAPTURE(settings, finding.check, finding.detail);
      CHECK(finding.result != "FAILED");
      const bool serves_text = !choice.name.ends_with("rpb");
      if (finding.check == "gradients" || (finding.check == "causality" && serves_text))
        CHECK(finding.result == "passed");
      // Whatever is not claimed is in fact untrue.
      if (finding.result == "not claimed") CHECK(finding.detail.find("over") != std::string::npos);
    }
  }
}

}  // namespace

TEST_CASE("every encoding passes its checks", "[encodings]") { check_registry(at::kCPU); }

TEST_CASE("every encoding passes its checks on a GPU", "[encodings][gpu]") {
  check_registry(gpu_or_skip());
}

}  // namespace phasor::test
