#include "launch/cli/command.h"
#include "platform/config/shipped.h"
#include "platform/core/error.h"
#include "platform/core/installation.h"
#include "platform/core/json.h"

namespace phasor {
namespace {

/// `part` for a config that is only a base for others.
std::string command_for(Settings settings) {
  if (!extract(settings, "sweep.").empty()) return "sweep";
  const bool has_model = settings.contains("model.preset") || settings.contains("model.init");
  return has_model && settings.contains("data.path") ? "train" : "part";
}

class Configs final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"NAME", &name_, "Print this config, to save and edit", false, shipped_config_names},
            {"--json", &json_, "Print the list as JSON"}};
  }

  std::string footer() const override {
    return "`train`, `sweep` and `extends` take these names in place of a file. A `part` is a base "
           "for other configs to extend.";
  }

  int run(const Communicator& world) override {
    world.on_root([&] { name_.empty() ? list() : show(); });
    return kExitDone;
  }

 private:
  void list() const {
    const std::vector<std::string> names = shipped_config_names();
    if (names.empty())
      fail("{}: holds no configs; install them with the program", shipped_configs_folder());
    Json all = Json::array();
    for (const std::string& name : names) {
      const std::string command = command_for(read_settings(file_of(name)));
      all.push_back({{"name", name}, {"command", command}, {"file", file_of(name).string()}});
      if (!json_) fmt::print("{:<5}  {}\n", command, name);
    }
    if (json_) fmt::print("{}\n", dump_json(all));
  }

  void show() const { fmt::print("{}", shipped_config_text(file_of(name_))); }

  static fs::path file_of(const std::string& name) {
    const std::optional<fs::path> file = shipped_config(name);
    if (!file) fail("no config is shipped as {}{}", name, shipped_config_hint(name));
    return *file;
  }

  std::string name_;
  bool json_ = false;
};

const CommandRegistration<Configs> registration("configs",
                                                "List the shipped configs, or print one");

}  // namespace
}  // namespace phasor
