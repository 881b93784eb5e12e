#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include "platform/core/log.h"

namespace {

/// Keeps the library's progress messages out of the tests' output.
struct Quiet : Catch::EventListenerBase {
  using EventListenerBase::EventListenerBase;
  void testRunStarting(const Catch::TestRunInfo& /*run*/) override { phasor::log::mute(); }
};

}  // namespace

CATCH_REGISTER_LISTENER(Quiet)
