#pragma once

#include <csignal>
#include <initializer_list>

namespace phasor {

/// From now on these signals only set `stop_signal`. A second SIGINT still ends the process.
void catch_stop_signals(std::initializer_list<int> numbers);

/// For a long job: catches the stop signals, and ignores SIGPIPE and SIGXFSZ, so that the write
/// fails with an error instead of ending the process.
void handle_job_signals();

/// The last such signal; 0 if there was none.
int stop_signal();

}  // namespace phasor
