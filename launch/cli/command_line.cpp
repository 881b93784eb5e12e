#include "launch/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "launch/cli/command.h"
#include "launch/cli/help.h"
#include "platform/core/error.h"
#include "platform/core/installation.h"

namespace phasor {
namespace {

void add_argument(CLI::App& app, const Argument& argument) {
  const std::string name = argument.flags();
  CLI::Option* option = std::visit(
      [&]<class T>(T* variable) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(name, *variable);
        } else if constexpr (requires { variable->emplace_back(); }) {
          const auto set = [=](const Words& all) { variable->assign(all.begin(), all.end()); };
          // `--set a=1 CONFIG` takes one value, and leaves the next to the positional.
          return app.add_option_function<Words>(name, set)->allow_extra_args(!argument.is_option());
        } else if constexpr (requires { variable->has_value(); }) {
          using Item = T::value_type;
          return app.add_option_function<Item>(name, [=](const Item& item) { *variable = item; });
        } else {
          using Item = std::conditional_t<std::is_arithmetic_v<T>, T, std::string>;
          return app.add_option_function<Item>(name, [=](const Item& item) { *variable = item; });
        }
      },
      argument.variable);
  option->required(argument.required);
}

/// Without MPI, only the launcher's variable tells the ranks apart.
bool is_first_rank() {
  const char* rank = std::getenv("PMIX_RANK");
  return rank == nullptr || std::string_view(rank) == "0";
}

}  // namespace

int run_command_line(int argc, char** argv, const std::function<Communicator()>& start_mpi) {
  if (argc == 4 && std::string_view(argv[1]) == "--complete") {
    fmt::print("{}", complete_line(argv[2], argv[3]));
    return kExitDone;
  }
  CLI::App app;
  app.set_version_flag("--version", fmt::format("phasor {} ({})", version(), commit()));
  std::map<std::string, CLI::App*> parsers{{"", &app}};
  std::map<std::string, std::unique_ptr<Command>> made;
  for (const auto& [name, kind] : commands()) {  // A group sorts before its commands.
    CLI::App& parser = *parsers.at(name);
    for (const std::string& word : subcommands(name))
      parsers[subcommand(name, word)] = parser.add_subcommand(word);
    if (kind.make == nullptr) {
      parser.require_subcommand(1);
      continue;
    }
    made[name] = kind.make();
    for (const Argument& argument : made[name]->arguments()) add_argument(parser, argument);
  }
  const auto reached = [&] {
    std::string last;
    for (const auto& [name, parser] : parsers) last = parser->parsed() ? name : last;
    return last;
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    if (is_first_rank()) fmt::print("{}", command_help(reached()));
    return kExitDone;
  } catch (const CLI::Success& request) {
    return is_first_rank() ? app.exit(request) : kExitDone;
  } catch (const CLI::ParseError& error) {
    start_mpi();  // So that the job reports the error once.
    const Words unknown = parsers.at(reached())->remaining();
    fail("{}; see `phasor {}`",
         unknown.empty() ? error.what() : unexpected_word(reached(), unknown.front()),
         subcommand(reached(), "--help"));
  }
  Command& command = *made.at(reached());
  if (command.needs_mpi()) return command.run(start_mpi());
  return is_first_rank() ? command.run({}) : kExitDone;
}

}  // namespace phasor
