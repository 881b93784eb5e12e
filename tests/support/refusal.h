#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <functional>
#include <string>

#include "platform/core/error.h"

/// Requires a UserError whose message contains `text`.
#define REQUIRE_REFUSED(expression, text)                     \
  REQUIRE_THAT(phasor::test::refusal_of([&] { expression; }), \
               Catch::Matchers::ContainsSubstring(text))

namespace phasor::test {

/// The message of the UserError that `work` throws.
inline std::string refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const UserError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

}  // namespace phasor::test
