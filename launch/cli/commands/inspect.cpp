#include "launch/tools/inspect/inspect.h"

#include <fmt/format.h>

#include "launch/cli/command.h"
#include "platform/core/error.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

class Inspect : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"PATH", &request_.path, "A data set, run, checkpoint or safetensors file", true},
            {"--all-tensors", &all_tensors_,
             "List each layer's tensors, and the optimizer's state too"},
            {"--verify", &verify_, "Read every file and check its checksum"},
            {"--preview FILE", &request_.out,
             "Draw the first augmented images or videos into this PNG"},
            {"--config CONFIG", &request_.config,
             "With --preview of a data set: the augmentation's config"},
            {"--set KEY=VALUE", &request_.assignments, "With --preview: override a config key"},
            {"--json", &json_, "Print JSON"}};
  }

  int run(const Communicator& world) override {
    world.on_root([&] {
      const bool previews = !request_.out.empty();
      if (!previews && (!request_.config.empty() || !request_.assignments.empty()))
        fail("--config and --set are for --preview");
      Json description = describe_path(request_.path, verify_);
      const Json labels = previews ? write_preview(request_) : Json();
      if (json_) {
        if (previews) description["preview"] = labels;
        print_result("{}\n", dump_json(description, 2));
        return;
      }
      print_result("{} {}{}\n", description["type"].get<std::string>(), request_.path.string(),
                   verify_ ? ": all checksums hold" : "");
      const Json tensors = description["tensors"];
      const Json source = description["tensors_from"];
      for (const char* key : {"type", "path", "verified", "tensors", "tensors_from"})
        description.erase(key);
      print_result("{}", outline_text(description));
      if (!tensors.empty()) {
        print_result("  tensors{}\n{}", source.is_null() ? "" : " of " + source.get<std::string>(),
                     tensor_table(tensors, all_tensors_));
      }
      if (previews) print_result("{} shows, row by row:\n", request_.out.string());
      for (const Json& row : labels) print_result("  {}\n", fmt::join(row.get<Words>(), " | "));
    });
    return kExitDone;
  }

 private:
  PreviewRequest request_;
  bool all_tensors_ = false;
  bool verify_ = false;
  bool json_ = false;
};

const CommandRegistration<Inspect> registration(
    "inspect", "Describe or verify data, runs and checkpoints; list tensors");

}  // namespace
}  // namespace phasor
