#include "platform/core/text.h"
#include "tests/encodings/plugged.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

/// From "rope factor=2" to its `--set`s.
std::vector<std::string> assignments_of(const std::string& words) {
  std::vector<std::string> all;
  for (const std::string& word : split(words, ' '))
    all.push_back((all.empty() ? "encoding.name=" : "encoding.") + word);
  return all;
}

std::string refusal(const std::string& words, const char* layout = "text:4",
                    int64_t head_dim = 16) {
  return refusal_of(
      [&] { const Plugged built(assignments_of(words), parse_layout(layout), 2, head_dim); });
}

}  // namespace

using Catch::Matchers::ContainsSubstring;

TEST_CASE("an option that has no effect is refused", "[encodings]") {
  // The last option is the one without effect.
  for (const std::string words :
       {"rope scaling=linear",
        "rope scaling=ntk",
        "rope original_length=8 scaling=yarn",
        "vrope original_length=8 factor=1 scaling=llama3",
        "rope factor=2",
        "rope original_length=8",
        "rope scaling=ntk factor=2 original_length=8",
        "rope scaling=linear factor=2 beta_fast=16",
        "rope scaling=llama3 factor=2 original_length=8 beta_slow=2",
        "rope scaling=yarn factor=2 original_length=8 low_frequency_factor=2",
        "rope_2d high_frequency_factor=8",
        "rope+alibi rope.scaling=ntk",
        "rotary spectrum=listed frequencies=[1] base=50",
        "rotary frequencies=[1]",
        "rotary assignment=blocks",
        "rotary spectrum_per_axis=true",
        "rope_3d sections=[1,1,1]",
        "vrope symmetric=false",
        "none layers=[0]",
        "learned+sinusoidal layers=[0]",
        "learned+rope learned.layers=[0]",
        "learned+rope rope.layers=[0] layers=[1]"}) {
    const std::string key = split(split(words, ' ').back(), '=').front();
    CAPTURE(words);
    CHECK_THAT(refusal(words), ContainsSubstring("encoding." + key + " = ") &&
                                   ContainsSubstring("has no effect without"));
  }
  for (const char* words :
       {"vrope symmetric=false order=paper", "vrope symmetric=false centered=false"})
    CHECK_THAT(refusal(words, "video:2x2x2"), ContainsSubstring("without symmetric = true"));
  CHECK_THAT(refusal("rollpe_continuous nyquist=cosine", "text:4", 7),
             ContainsSubstring("without rings of an even number"));
}

TEST_CASE("an option is accepted where it acts, or at its default", "[encodings]") {
  for (const char* words :
       {"rope scaling=none factor=1 beta_fast=32 low_frequency_factor=1",
        "rope scaling=yarn factor=2 original_length=8 beta_fast=16", "learned+rope layers=[1]",
        "alibi layers=[1]", "none layers=[]", "vrope symmetric=true"}) {
    CAPTURE(words);
    CHECK(refusal(words) == "(nothing was refused)");
  }
  CHECK(refusal("rope_3d sections=[1,1,1]", "image:2x2") == "(nothing was refused)");
}

TEST_CASE("a stored run's options without effect keep their meaning", "[encodings]") {
  for (const char* words : {"rope scaling=yarn original_length=8 low_frequency_factor=2",
                            "rope scaling=ntk beta_fast=4", "vrope symmetric=false order=paper"}) {
    CAPTURE(words);
    const Settings stored = parse_overrides(assignments_of(words));
    Config config(stored, "the test");
    config.excuse(stored);
    const EncodingChoice choice = read_encoding_choice(config);
    const ModelShape shape{1, 1, 1, 16, 16, true, Layout::text(40)};
    ParameterStore store;
    const EncodingStack stack(choice, shape, config, store);
    const Tokens tokens(shape.layout, at::kCPU);
    Pass pass{tokens};
    const at::Tensor query = noise({1, 40, 1, 16});
    CHECK(gap(stack.transform({query, query}, {pass, 0, {}}).query,
              rotated(query, rope_angles(40, 8))) < 1e-5);
  }
}

}  // namespace phasor::test
