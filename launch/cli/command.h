#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "platform/distributed/communicator.h"

namespace phasor {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitMistake = 2;
inline constexpr int kExitResumable = 75;

/// An option (`--out`) or a positional argument (`CONFIG`). The variable's value is its default.
struct Argument {
  std::string name;
  std::variant<bool*, int64_t*, double*, std::string*, std::vector<std::string>*,
               std::optional<int64_t>*, std::optional<double>*, std::optional<std::string>*>
      variable;
  std::string help;
  bool required = false;
};

/// A command of the program. A file in launch/commands defines one and registers it:
///
///     const CommandRegistration<Inspect> registration("inspect", "Describe a file");
class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Argument> arguments() = 0;
  /// Text after the options in `--help`.
  virtual std::string footer() const { return {}; }
  /// Runs on every rank and returns the exit status. Only the root prints results.
  virtual int run(const Communicator& world) = 0;
};

/// A name of two words, such as "prepare text", stands under a group of that first word.
void register_command(std::string name, std::string summary, std::unique_ptr<Command> command);

template <class C>
struct CommandRegistration {
  CommandRegistration(const char* name, const char* summary) noexcept {
    register_command(name, summary, std::make_unique<C>());
  }
};

/// Parses the command line and runs the command that it names.
int run_command_line(int argc, char** argv, const Communicator& world);

}  // namespace phasor
