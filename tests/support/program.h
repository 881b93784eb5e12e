#pragma once

#include <string>
#include <vector>

#include "platform/core/files.h"
#include "platform/core/process.h"

namespace phasor::test {

using Arguments = std::vector<std::string>;

/// The command that runs the built program: alone for one rank, otherwise under mpirun.
Arguments phasor_command(const Arguments& arguments, int ranks = 1);

ProcessResult run_phasor(const Arguments& arguments, int ranks = 1);

/// Runs the program, requires status 0 and returns its stdout.
std::string phasor_output(const Arguments& arguments, int ranks = 1);

/// Runs the program, requires status 2 and exactly one error message, and returns its stderr.
std::string phasor_mistake(const Arguments& arguments, int ranks = 1);

/// The root of the source tree.
fs::path source_folder();

}  // namespace phasor::test
