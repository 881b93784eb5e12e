#include <fmt/format.h>

#include "launch/cli/command.h"
#include "launch/inspect/describe.h"
#include "launch/inspect/outline_text.h"

namespace phasor {
namespace {

class Inspect : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"PATH", &path_, "The folder of a data set, run or checkpoint", true},
            {"--verify", &verify_, "Read every file and check its checksum"},
            {"--json", &json_, "Print JSON"}};
  }

  int run(const Communicator& world) override {
    world.on_root([&] {
      Json description = describe_path(path_, verify_);
      if (json_) {
        fmt::print("{}\n", dump_json(description, 2));
        return;
      }
      fmt::print("{} {}{}\n", description["type"].get<std::string>(), path_,
                 verify_ ? ": all checksums hold" : "");
      for (const char* key : {"type", "path", "verified"}) description.erase(key);
      fmt::print("{}", outline_text(description));
    });
    return kExitDone;
  }

 private:
  std::string path_;
  bool verify_ = false;
  bool json_ = false;
};

const CommandRegistration<Inspect> registration("inspect",
                                                "Describe or verify a data set, run or checkpoint");

}  // namespace
}  // namespace phasor
