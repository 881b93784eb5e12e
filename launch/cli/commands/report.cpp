#include "launch/report/report.h"

#include <fmt/format.h>

#include "launch/cli/command.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

class Report final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"DIR", &folders_, "Sweeps, folders of runs, or runs; the files go into the first", true},
        {"--baseline", &request_.baseline, "The variant, encoding or key=value to compare with"},
        {"--json", &request_.json, "Print JSON in place of the tables"}};
  }

  int run(const Communicator& world) override {
    request_.folders.assign(folders_.begin(), folders_.end());
    world.on_root([&] { print_result("{}", write_report(request_)); });
    return kExitDone;
  }

 private:
  std::vector<std::string> folders_;
  ReportRequest request_;
};

const CommandRegistration<Report> registration("report", "Compare runs in tables and charts");

}  // namespace
}  // namespace phasor
