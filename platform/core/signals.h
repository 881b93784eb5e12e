#pragma once

#include <csignal>
#include <initializer_list>

namespace phasor {

/// From now on these signals only ask this process to stop; of SIGINT, only the first.
void catch_stop_signals(std::initializer_list<int> numbers);

/// For a long job: catches the stop signals, and makes a broken pipe or a limit on the size of
/// files an error of that write, in place of the end of the process.
void handle_job_signals();

/// The last such signal; 0 if there was none.
int stop_signal();

}  // namespace phasor
