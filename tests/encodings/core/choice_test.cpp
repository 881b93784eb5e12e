#include <c10/util/ScopeExit.h>

#include <catch2/catch_test_macros.hpp>

#include "encodings/rotary/rotary_encoding.h"
#include "tests/encodings/plugged.h"

namespace phasor::test {
namespace {

/// What a Llama preset offers to rotary encodings, under a user's `assignments`.
Config with_rotary_defaults(const std::vector<std::string>& assignments) {
  Config config(parse_overrides(assignments), "the test");
  config.add_defaults(parse_overrides({inherited_family_option(kRotaryFamily, "base=50"),
                                       inherited_family_option(kRotaryFamily, "pairing=halves")}));
  return config;
}

/// Has the options of RoPE by name, but declares no family.
struct LookalikeOptions {
  double base = 7;
  std::string pairing = "adjacent";
  void declare(Keys& keys) {
    keys.add("base", base, "");
    keys.add("pairing", pairing, "");
  }
};

/// Declares the family, and has no `pairing`.
struct FamilyOptions {
  double base = 7;
  void declare(Keys& keys) { keys.add("base", base, "").shared_by(kRotaryFamily); }
};

/// The config after it has chosen an encoding with these options, which no other test sees.
template <class Own>
Config config_choosing() {
  struct WithOptions final : Encoding {
    using Options = Own;
    WithOptions(const Options& /*options*/, const EncodingSetup& /*setup*/) {}
  };
  const EncodingRegistration<WithOptions> own("own", "");
  const auto unregister =
      c10::make_scope_exit([] { const_cast<EncodingKinds&>(encoding_kinds()).erase("own"); });
  Config config = with_rotary_defaults({"encoding.name=own"});
  read_encoding_choice(config);
  return config;
}

}  // namespace

TEST_CASE("a family's default goes to options that declare it, whatever their names",
          "[encodings]") {
  const Config member = config_choosing<FamilyOptions>();
  CHECK(std::get<double>(member.value("encoding.base")->data) == 50);

  const Config lookalike = config_choosing<LookalikeOptions>();
  CHECK(std::get<double>(lookalike.value("encoding.base")->data) == 7);
  CHECK(std::get<std::string>(lookalike.value("encoding.pairing")->data) == "adjacent");
}

TEST_CASE("an option that two rotary encodings have is shared between them", "[encodings]") {
  std::map<std::string, std::vector<std::string>> families;  // by option
  for (const auto& [name, kind] : encoding_kinds()) {
    const std::vector<Key> keys = kind.keys("");
    if (!kind.plugin.empty() || std::ranges::count(keys, kRotaryFamily, &Key::family) == 0)
      continue;
    for (const Key& key : keys) families[key.name].push_back(key.family);
  }
  REQUIRE(families.at("sections").size() > 1);
  for (const auto& [option, declared] : families) {
    CAPTURE(option);
    CHECK((declared.size() == 1 || std::ranges::count(declared, "") == 0));
  }
}

TEST_CASE("rope rotates by its family's base, and by the user's pairing", "[encodings]") {
  Plugged rope(with_rotary_defaults({"encoding.name=rope", "encoding.pairing=adjacent"}),
               Layout::text(9), 2, 16);
  CHECK(gap(rope.encode(rope.heads(1)), rotated(rope.heads(1), rope_angles(9, 8, 50))) < 1e-5);
}

}  // namespace phasor::test
