#pragma once

#include <csignal>
#include <initializer_list>

namespace phasor {

/// From now on these signals only ask this process to stop; of SIGINT, only the first.
void catch_stop_signals(std::initializer_list<int> numbers = {SIGUSR1, SIGTERM, SIGINT});

/// The last such signal; 0 if there was none.
int stop_signal();

}  // namespace phasor
