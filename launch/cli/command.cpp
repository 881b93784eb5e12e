#include "launch/cli/command.h"

#include <CLI/CLI.hpp>
#include <map>

#include "platform/core/error.h"
#include "platform/core/text.h"
#include "platform/core/version.h"

namespace phasor {
namespace {

struct Entry {
  std::string summary;
  std::unique_ptr<Command> command;
};

std::map<std::string, Entry>& commands() {
  static std::map<std::string, Entry> all;
  return all;
}

CLI::App* group(CLI::App& app, const std::string& name) {
  static const std::map<std::string, std::string> summaries{
      {"prepare", "Turn source data into shards"},
      {"encodings", "List, probe and test positional encodings"}};
  if (CLI::App* existing = app.get_subcommand_no_throw(name)) return existing;
  return app.add_subcommand(name, summaries.at(name))->require_subcommand(1);
}

void add_argument(CLI::App& app, const Argument& argument) {
  CLI::Option* option = std::visit(
      [&]<class T>(T* variable) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(argument.name, *variable, argument.help);
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          // `--set a=1 CONFIG` takes one value, and leaves the next to the positional.
          return app.add_option(argument.name, *variable, argument.help)
              ->allow_extra_args(!argument.name.starts_with("-"));
        } else if constexpr (requires { variable->has_value(); }) {
          return app.add_option_function<typename T::value_type>(
              argument.name, [variable](const T::value_type& value) { *variable = value; },
              argument.help);
        } else {
          CLI::Option* plain = app.add_option(argument.name, *variable, argument.help);
          return argument.required ? plain : plain->capture_default_str();
        }
      },
      argument.variable);
  option->required(argument.required);
}

std::string complaint(const CLI::App& reached, const CLI::ParseError& error) {
  const std::vector<std::string> unknown = reached.remaining();
  if (unknown.empty()) return error.what();
  std::vector<std::string> names;
  for (const CLI::App* next : reached.get_subcommands({})) names.push_back(next->get_name());
  const bool is_command = !names.empty() && !unknown.front().starts_with("-");
  return fmt::format(
      "{} is not expected here{}", unknown.front(),
      is_command ? "; the nearest command is " + nearest(unknown.front(), names) : "");
}

}  // namespace

void register_command(std::string name, std::string summary, std::unique_ptr<Command> command) {
  commands().emplace(std::move(name), Entry{std::move(summary), std::move(command)});
}

int run_command_line(int argc, char** argv, const Communicator& world) {
  CLI::App app("Trains transformers to compare positional encodings.", "phasor");
  app.set_version_flag("--version", fmt::format("phasor {} ({})", version(), commit()));
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  std::map<CLI::App*, Command*> parsers;
  for (const auto& [name, entry] : commands()) {
    const std::vector<std::string> words = split(name, ' ');
    CLI::App* parent = words.size() > 1 ? group(app, words[0]) : &app;
    CLI::App* parser = parent->add_subcommand(words.back(), entry.summary);
    for (const Argument& argument : entry.command->arguments()) add_argument(*parser, argument);
    parser->footer([command = entry.command.get()] { return command->footer(); });
    parsers[parser] = entry.command.get();
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return world.is_root() ? app.exit(request) : kExitDone;
  } catch (const CLI::ParseError& error) {
    std::string words = "phasor";
    const CLI::App* reached = &app;
    for (; !reached->get_subcommands().empty(); words += " " + reached->get_name()) {
      reached = reached->get_subcommands().front();
    }
    fail("{}; see `{} --help`", complaint(*reached, error), words);
  }
  for (const auto& [parser, command] : parsers) {
    if (parser->parsed()) return command->run(world);
  }
  return kExitFailure;
}

}  // namespace phasor
