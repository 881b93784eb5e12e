#include "launch/cli/help.h"

#include <fmt/ranges.h>

#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr size_t kColumns = 80;
constexpr size_t kHelpColumn = 22;

std::string argument_help(const Argument& argument) {
  const std::string initial = std::visit(
      []<class T>(const T* variable) -> std::string {
        if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, double> ||
                      std::is_same_v<T, std::string>) {
          return fmt::format("{}", *variable);
        }
        return "";
      },
      argument.variable);
  std::string text = argument.help;
  if (argument.is_option() && argument.is_list()) text += "; repeatable";
  if (!argument.required && !initial.empty()) text += " (default: " + initial + ")";
  return wrapped(fmt::format("  {}", fmt::join(split(argument.name, ','), ", ")), text,
                 kHelpColumn);
}

}  // namespace

std::string wrapped(std::string term, std::string_view text, size_t column) {
  std::string lines;
  std::string line = std::move(term);
  if (!line.empty() && line.size() + 2 > column) lines = std::exchange(line, "") + "\n";
  for (const std::string& word : split(text, ' ')) {
    if (line.size() > column && line.size() + 1 + word.size() > kColumns)
      lines += std::exchange(line, "") + "\n";
    line.resize(line.size() > column ? line.size() + 1 : column, ' ');
    line += word;
  }
  return lines + line + "\n";
}

std::string key_heading(const Key& key) {
  if (key.default_value) return key.name + " = " + to_toml(*key.default_value);
  return key.is_required ? key.name + " (required)" : key.name;
}

std::string keys_as_text(const std::vector<Key>& keys) {
  std::string text;
  for (const Key& key : keys)
    text += wrapped("  " + key_heading(key), key.help + " (" + key.expectation() + ")", 26);
  return text;
}

std::string command_help(const std::string& name) {
  const CommandKind& kind = commands().at(name);
  std::string usage = name.empty() ? "phasor" : "phasor " + name;
  std::string list;
  std::string footer;
  if (kind.make == nullptr) {
    usage += " COMMAND [ARGUMENT...]";
    for (const std::string& word : subcommands(name))
      list += wrapped("  " + word, commands().at(subcommand(name, word)).summary, 14);
    footer = fmt::format("`phasor help {}` describes a command.", subcommand(name, "COMMAND"));
    if (name.empty())
      footer +=
          "\n`phasor help keys WORD` searches config keys.\n`phasor --version` names the build.";
  } else {
    const std::unique_ptr<Command> command = kind.make();
    bool has_more = false;
    for (const Argument& argument : command->arguments()) {
      const std::string term = argument.name + (argument.is_list() ? "..." : "");
      if (argument.required || !argument.is_option())
        usage += argument.required ? " " + term : " [" + term + "]";
      has_more = has_more || (argument.is_option() && !argument.required);
      list += argument_help(argument);
    }
    if (has_more) usage += " [OPTION...]";
    footer = command->footer();
  }
  std::string text = fmt::format("{}.\n\nUsage: {}\n\n{}", kind.summary, usage, list);
  if (footer.empty()) return text;
  for (const std::string& line : split("\n" + footer, '\n'))
    text += line.starts_with(' ') ? line + "\n" : wrapped("", line, 0);
  return text;
}

}  // namespace phasor
