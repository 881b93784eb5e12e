#include "launch/cli/help.h"

#include "phasor_completion.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

class Help final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"TOPIC", &words_, "A command, or `keys` and then a task or search words"}};
  }

  std::string footer() const override {
    return "Examples:\n"
           "  phasor help prepare text\n"
           "  phasor help keys                         # all config keys\n"
           "  phasor help keys image                   # those of a task\n"
           "  phasor help keys gradient accumulation   # those that match every word";
  }

  bool needs_mpi() const override { return false; }

  int run(const Communicator& /*world*/) override {
    if (!words_.empty() && words_[0] == "keys") {
      fmt::print("{}", keys_help({words_.begin() + 1, words_.end()}));
      return kExitDone;
    }
    std::string name;
    for (const std::string& word : words_) {
      if (!commands().contains(subcommand(name, word)))
        fail("{}; `phasor help keys WORD` searches config keys", unexpected_word(name, word));
      name = subcommand(name, word);
    }
    fmt::print("{}", command_help(name));
    return kExitDone;
  }

 private:
  Words words_;
};

class Completion final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"SHELL", &shell_, "bash or zsh", true, [] { return Words{"bash", "zsh"}; }}};
  }

  std::string footer() const override {
    return "Add one line to ~/.bashrc, or to ~/.zshrc after compinit:\n"
           "  source <(phasor completion bash)\n"
           "  source <(phasor completion zsh)";
  }

  bool needs_mpi() const override { return false; }

  int run(const Communicator& /*world*/) override {
    if (shell_ != "bash" && shell_ != "zsh") fail("completion {}: expected bash or zsh", shell_);
    fmt::print("{}", shell_ == "bash" ? kBashScript : kZshScript);
    return kExitDone;
  }

 private:
  std::string shell_;
};

const CommandRegistration<Help> help("help", "Describe a command, or search the config keys");
const CommandRegistration<Completion> completion("completion",
                                                 "Print the tab completion script for bash or zsh");

}  // namespace
}  // namespace phasor
