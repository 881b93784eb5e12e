#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <cstdlib>

#include "platform/core/log.h"

namespace {

struct SetUp : Catch::EventListenerBase {
  using EventListenerBase::EventListenerBase;
  void testRunStarting(const Catch::TestRunInfo& /*run*/) override {
    phasor::log::mute();
    // UCX, which MPI loads and the tests do not use, takes 0.25 s per process to hook memory.
    setenv("UCX_MEM_EVENTS", "no", /*replace=*/0);
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(SetUp)
