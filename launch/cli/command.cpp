#include "launch/cli/command.h"

#include "platform/core/text.h"

namespace phasor {

std::map<std::string, CommandKind>& commands() {
  static std::map<std::string, CommandKind> all{
      {"", {"Phasor trains transformers to compare positional encodings"}},
      {"prepare", {"Convert source data to shards for training"}},
      {"encodings", {"List, plot and test positional encodings"}}};
  return all;
}

Words subcommands(const std::string& group) {
  Words words;
  for (const auto& [name, kind] : commands()) {
    const std::string last = name.substr(name.rfind(' ') + 1);
    if (!name.empty() && name == subcommand(group, last)) words.push_back(last);
  }
  return words;
}

std::string unexpected_word(const std::string& name, const std::string& word) {
  const std::string near = word.starts_with('-') ? "" : nearest(word, subcommands(name));
  return word + " is not expected here" + (near.empty() ? "" : "; the nearest command is " + near);
}

}  // namespace phasor
