#pragma once

#include <map>
#include <optional>
#include <variant>

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitMistake = 2;
inline constexpr int kExitResumable = 75;

using Words = std::vector<std::string>;

/// An option (`--json`, `--out DIR`) or a positional argument (`CONFIG`), as its help shows it.
/// The variable's initial value is the default.
struct Argument {
  std::string name;
  std::variant<bool*, int64_t*, double*, std::string*, fs::path*, Words*, std::vector<fs::path>*,
               std::optional<int64_t>*, std::optional<double>*, std::optional<std::string>*>
      variable;
  std::string help;
  bool required = false;
  /// Values for completion. Without them, it goes by the placeholder; see completion.cpp.
  Words (*choices)() = nullptr;

  bool is_option() const { return name.starts_with('-'); }
  bool is_list() const {
    return std::holds_alternative<Words*>(variable) ||
           std::holds_alternative<std::vector<fs::path>*>(variable);
  }
  /// `--out` and `DIR`. An option may have several flags, joined by commas.
  std::string flags() const { return name.substr(0, name.find(' ')); }
  std::string placeholder() const { return name.substr(name.find(' ') + 1); }
};

/// A command of the program. A file in launch/cli/commands defines one and registers it:
///
///     const CommandRegistration<Inspect> registration("inspect", "Describe a file");
class Command {
 public:
  virtual ~Command() = default;
  virtual std::vector<Argument> arguments() = 0;
  /// Ends the help. Each line is wrapped as a paragraph, unless it is indented.
  virtual std::string footer() const { return {}; }
  virtual bool needs_mpi() const { return true; }
  /// Runs on every rank and returns the exit status. Only the root prints results.
  virtual int run(const Communicator& world) = 0;
};

struct CommandKind {
  std::string summary;
  /// Null for a group, such as "prepare", and for the program itself, whose name is "".
  std::unique_ptr<Command> (*make)() = nullptr;
};

/// By full name, such as "prepare text".
std::map<std::string, CommandKind>& commands();

/// The words that may follow `group`, and the full name that one of them gives.
Words subcommands(const std::string& group);
inline std::string subcommand(const std::string& group, const std::string& word) {
  return group.empty() ? word : group + " " + word;
}

/// The message for a word that cannot follow the command or group `name`.
std::string unexpected_word(const std::string& name, const std::string& word);

template <class C>
struct CommandRegistration {
  CommandRegistration(const char* name, const char* summary) noexcept {
    commands()[name] = {summary,
                        []() -> std::unique_ptr<Command> { return std::make_unique<C>(); }};
  }
};

}  // namespace phasor
