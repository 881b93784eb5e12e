#pragma once

#include <string>
#include <vector>

#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor::test {

/// A test case of the mock test program. Its bash script may set `result` to FAIL or SKIP.
struct MockTest {
  std::string name;
  std::string tags;
  std::string script;
};

/// A copy of `run` and its scripts, in a folder with a space in its name, on a host whose PATH
/// holds only the basic tools and the mocks that a test adds. Nothing on it can reach a network.
class MockHost {
 public:
  /// An installer that records its call, and makes an environment with a CMake that does the same.
  static const std::string installer;

  MockHost();

  /// Puts a bash script on PATH. It can call `record WORD...`.
  void mock(const std::string& name, const std::string& script) const;
  /// Puts an installer on PATH, and a phasor_tests with these tests that records each shard.
  void mock_tests(const std::vector<MockTest>& tests) const;
  /// The command `./run ARGUMENTS`, with variables written as NAME=VALUE.
  Arguments command(const Arguments& arguments, const Arguments& variables = {}) const;
  ProcessResult run(const Arguments& arguments, const Arguments& variables = {}) const;
  /// How many recorded lines hold this text.
  int64_t recorded(std::string_view text) const;

  fs::path operator/(const fs::path& name) const { return folder_ / name; }
  fs::path source() const { return folder_ / "source tree"; }

 private:
  Folder folder_;
};

}  // namespace phasor::test
