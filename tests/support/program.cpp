#include "tests/support/program.h"

#include <catch2/catch_test_macros.hpp>

namespace phasor::test {

Arguments phasor_command(const Arguments& arguments, int ranks) {
  Arguments command;
  if (ranks > 1) {
    command = {"mpirun",          "-n",        std::to_string(ranks),
               "--oversubscribe", "--bind-to", "none",
               "--mca",           "pml",       "ob1",
               "--mca",           "btl",       "self,sm"};
  }
  command.emplace_back(PHASOR_PROGRAM);
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

ProcessResult run_phasor(const Arguments& arguments, int ranks) {
  return Process(phasor_command(arguments, ranks)).wait();
}

std::string phasor_output(const Arguments& arguments, int ranks) {
  const ProcessResult result = run_phasor(arguments, ranks);
  INFO(result.err);
  REQUIRE(result.status == 0);
  return result.out;
}

std::string phasor_mistake(const Arguments& arguments, int ranks) {
  const ProcessResult result = run_phasor(arguments, ranks);
  INFO(result.err);
  REQUIRE(result.status == 2);
  const size_t first = result.err.find("error: ");
  REQUIRE(first != std::string::npos);
  REQUIRE(result.err.find("\nerror: ", first) == std::string::npos);
  return result.err;
}

fs::path source_folder() { return PHASOR_SOURCE_DIR; }

}  // namespace phasor::test
