#pragma once

namespace phasor {

/// From now on SIGUSR1, SIGTERM and the first SIGINT only ask this process to stop.
void catch_stop_signals();

/// The last such signal; 0 if there was none.
int stop_signal();

}  // namespace phasor
