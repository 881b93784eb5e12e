#include "platform/core/signals.h"

#include <atomic>

namespace phasor {
namespace {

std::atomic<int> received{0};

}  // namespace

void catch_stop_signals(std::initializer_list<int> numbers) {
  for (const int number : numbers) {
    struct sigaction action{};
    action.sa_handler = [](int caught) { received = caught; };
    action.sa_flags = number == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

void handle_job_signals() {
  catch_stop_signals({SIGUSR1, SIGTERM, SIGINT});
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

int stop_signal() { return received; }

}  // namespace phasor
