#include <fmt/format.h>

#include "launch/cli/command.h"
#include "launch/tools/inspect/describe.h"
#include "launch/tools/inspect/outline_text.h"
#include "launch/tools/inspect/preview.h"
#include "platform/core/error.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

class Inspect : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"PATH", &path_, "The folder of a data set, run or checkpoint", true},
            {"--verify", &verify_, "Read every file and check its checksum"},
            {"--preview", &preview_,
             "Draw the first augmented images of a data set or run, or its videos, into this PNG"},
            {"--config", &config_, "For the preview of a data set: the config to augment by"},
            {"--set", &assignments_, "For a preview: key=value; may be repeated"},
            {"--json", &json_, "Print JSON"}};
  }

  int run(const Communicator& world) override {
    world.on_root([&] {
      if (preview_.empty() && (!config_.empty() || !assignments_.empty()))
        fail("--config and --set are for --preview");
      Json description = describe_path(path_, verify_);
      const Json labels =
          preview_.empty() ? Json() : write_preview({path_, config_, assignments_, preview_});
      if (json_ && !labels.is_null()) description["preview"] = labels;
      if (json_) {
        print_result("{}\n", dump_json(description, 2));
        return;
      }
      print_result("{} {}{}\n", description["type"].get<std::string>(), path_,
                   verify_ ? ": all checksums hold" : "");
      for (const char* key : {"type", "path", "verified"}) description.erase(key);
      print_result("{}", outline_text(description));
      if (!labels.is_null()) print_result("{} shows, row by row:\n", preview_);
      for (const Json& row : labels)
        print_result("  {}\n", fmt::join(row.get<std::vector<std::string>>(), " | "));
    });
    return kExitDone;
  }

 private:
  std::string path_;
  std::string preview_;
  std::string config_;
  std::vector<std::string> assignments_;
  bool verify_ = false;
  bool json_ = false;
};

const CommandRegistration<Inspect> registration("inspect",
                                                "Describe or verify a data set, run or checkpoint");

}  // namespace
}  // namespace phasor
