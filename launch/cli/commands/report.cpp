#include "launch/report/report.h"

#include "launch/cli/command.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

class Report final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"DIR", &request_.folders,
             "Sweeps, folders of runs, or runs; the report goes into the first", true},
            {"--out DIR", &request_.out,
             "Write the report there instead, with each chart as SVG, PDF and CSV"},
            {"--plot NAME", &request_.plotted, "Draw only this variant, encoding or key=value"},
            {"--baseline NAME", &request_.baseline,
             "The variant, encoding or key=value to compare with"},
            {"--json", &request_.json, "Print JSON instead of tables"}};
  }

  int run(const Communicator& world) override {
    world.on_root([&] { print_result("{}", write_report(request_)); });
    return kExitDone;
  }

 private:
  ReportRequest request_;
};

const CommandRegistration<Report> registration("report", "Compare runs in tables and charts");

}  // namespace
}  // namespace phasor
