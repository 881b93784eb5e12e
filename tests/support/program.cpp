#include "tests/support/program.h"

#include <catch2/catch_test_macros.hpp>

#include "platform/core/installation.h"

namespace phasor::test {

Arguments phasor_command(const Arguments& arguments, int ranks) {
  Arguments command;
  if (ranks > 1) {
    command = {"mpirun",          "-n",        std::to_string(ranks),
               "--oversubscribe", "--bind-to", "none",
               "--mca",           "pml",       "ob1",
               "--mca",           "btl",       "self,sm"};
  }
  command.emplace_back(fs::read_symlink("/proc/self/exe").replace_filename("phasor"));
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

// A build's shipped configs are a link to launch/configs, which holds when the tree is moved.
fs::path source_folder() { return fs::canonical(shipped_configs_folder() / "../.."); }

}  // namespace phasor::test
