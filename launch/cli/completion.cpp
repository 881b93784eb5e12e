#include <set>

#include "launch/cli/command_line.h"
#include "launch/cli/help.h"
#include "launch/trainer/config/run_config.h"
#include "platform/config/shipped.h"
#include "platform/core/terminal.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// What may stand where the line ends with `typed`. Those that do not start with it are dropped.
struct Candidates {
  std::string typed;
  Words words;
  bool are_paths = false;
};

/// Splits as a shell does and removes the quoting, but expands nothing. The last may be empty.
Words shell_words(const std::string& line) {
  Words words{""};
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (letter == '\\' && quote != '\'') {
      ++i;
      if (i < line.size() && line[i] != '\n') words.back() += line[i];
    } else if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote != 0 || (letter != ' ' && letter != '\t')) {
      words.back() += letter;
    } else if (i > 0 && (!words.back().empty() || line[i - 1] == '"' || line[i - 1] == '\'')) {
      words.emplace_back();
    }
  }
  return words;
}

Candidates path_candidates(const std::string& typed, std::string_view suffix = "") {
  const std::string folder = typed.substr(0, typed.rfind('/') + 1);
  Candidates found{typed, {}, true};
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder + ".", unreadable)) {
    const std::string path = folder + entry.path().filename().string();
    if (!path.starts_with(typed) || (typed == folder && path[folder.size()] == '.')) continue;
    const bool is_folder = entry.is_directory(unreadable);
    if (is_folder || path.ends_with(suffix)) found.words.push_back(is_folder ? path + "/" : path);
  }
  return found;
}

/// Shipped names complete folder by folder, like paths.
Candidates config_candidates(const std::string& typed) {
  Candidates found = path_candidates(typed, ".toml");
  for (const std::string& name : shipped_config_names())
    found.words.push_back(name.substr(0, std::min(name.find('/', typed.size()), name.size()) + 1));
  return found;
}

Candidates encoding_candidates(const std::string& typed) {
  Candidates found{typed.substr(typed.rfind('+') + 1)};
  for (const auto& [name, kind] : encoding_kinds()) found.words.push_back(name);
  return found;
}

Candidates setting_candidates(const std::string& typed) {
  std::vector<Key> keys;
  for (const IndexedKey& entry : key_index()) keys.push_back(entry.key);
  for (const auto& [name, kind] : encoding_kinds()) {
    const std::string prefix = "encoding." + name + ".";
    if (typed.starts_with(prefix)) keys = kind.keys(prefix);
  }
  const size_t equals = typed.find('=');
  Candidates found{typed.substr(equals + 1)};
  for (const Key& key : keys) {
    if (equals == std::string::npos) found.words.push_back(key.name + "=");
    if (!typed.starts_with(key.name + "=")) continue;
    if (key.name == "encoding.name") return encoding_candidates(found.typed);
    if (key.type == Key::Type::Path) return path_candidates(found.typed);
    if (key.type == Key::Type::Boolean) found.words = {"true", "false"};
    found.words.insert(found.words.end(), key.choices.begin(), key.choices.end());
  }
  return found;
}

Words help_topics(const Words& before) {
  Words words = subcommands(fmt::format("{}", fmt::join(before, " ")));
  if (before.empty()) words.emplace_back("keys");
  if (before != Words{"keys"}) return words;
  for (const auto& [name, kind] : task_kinds()) words.push_back(name);
  for (const IndexedKey& entry : key_index()) words.push_back(entry.key.name);
  return words;
}

Candidates value_candidates(const Argument& argument, const std::string& typed) {
  const std::string kind = argument.placeholder();
  if (argument.choices != nullptr) return {typed, argument.choices()};
  if (kind == "CONFIG") return config_candidates(typed);
  if (kind == "ENCODING") return encoding_candidates(typed);
  if (kind == "KEY=VALUE") return setting_candidates(typed);
  return kind == "N" || kind == "X" ? Candidates() : path_candidates(typed);
}

Candidates argument_candidates(Command& command, std::span<const std::string> before,
                               const std::string& typed) {
  std::map<std::string, Argument> options;
  std::vector<Argument> positionals;
  Words flags{"--help"};
  for (const Argument& argument : command.arguments()) {
    if (!argument.is_option()) positionals.push_back(argument);
    for (const std::string& flag : argument.is_option() ? split(argument.flags(), ',') : Words()) {
      flags.push_back(flag);
      if (!std::holds_alternative<bool*>(argument.variable)) options.emplace(flag, argument);
    }
  }
  Words given;
  for (size_t i = 0; i < before.size(); ++i) {
    if (!before[i].starts_with('-')) given.push_back(before[i]);
    if (!options.contains(before[i])) continue;
    if (++i == before.size()) return value_candidates(options.at(before.back()), typed);
  }
  for (const auto& [flag, option] : options) {
    if (typed.starts_with(flag + "="))
      return value_candidates(option, typed.substr(flag.size() + 1));
  }
  if (typed.starts_with('-') || positionals.empty()) return {typed, flags};
  if (positionals[0].name == "TOPIC") return {typed, help_topics(given)};
  return given.size() < positionals.size() ? value_candidates(positionals[given.size()], typed)
                                           : path_candidates(typed);
}

Candidates line_candidates(const Words& words) {
  const std::string& typed = words.back();
  std::string name;
  for (size_t next = 1; next < words.size() && commands().contains(name); ++next) {
    if (const auto make = commands().at(name).make)
      return argument_candidates(*make(), std::span(words).subspan(next, words.size() - next - 1),
                                 typed);
    if (next + 1 < words.size()) {
      name = subcommand(name, words[next]);
    } else if (typed.starts_with('-')) {
      return {typed, name.empty() ? Words{"--help", "--version"} : Words{"--help"}};
    } else {
      return {typed, subcommands(name)};
    }
  }
  return {};
}

}  // namespace

std::string complete_line(const std::string& head, const std::string& tail) {
  const Words words = shell_words(head + tail);
  const size_t kept = std::min(shell_words(head).back().size(), words.back().size());
  const auto [typed, candidates, are_paths] = line_candidates(words);
  std::string answer = are_paths ? "paths\n" : "words\n";
  for (const std::string& word : std::set(candidates.begin(), candidates.end())) {
    // A file's name may hold control characters.
    if (word.starts_with(typed) && escaped(word) == word)
      answer += words.back().substr(kept) + word.substr(typed.size()) + "\n";
  }
  return answer;
}

}  // namespace phasor
