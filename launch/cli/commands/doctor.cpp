#include "launch/cli/command.h"
#include "launch/tools/doctor/examine.h"
#include "platform/distributed/abandon.h"
#include "platform/distributed/watchdog.h"

namespace phasor {
namespace {

constexpr double kTimeoutSeconds = 120;

class Doctor final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"--set KEY=VALUE", &assignments_, "Set train.device, train.precision or train.threads"},
        {"--json", &json_, "Print JSON"}};
  }

  std::string footer() const override {
    return "Launch it like a training job. It exits with 1 if it finds a problem.";
  }

  int run(const Communicator& world) override {
    Config config(parse_overrides(assignments_), "doctor");
    const auto options = config.read<DeviceOptions>();
    config.refuse_unknown_keys();
    const Watchdog watchdog(world, kTimeoutSeconds, [](const std::string& message) {
      abandon_job(message + ". Check firewalls and the choice of interface");
    });
    const Json findings = examine_cluster(options, config, world);
    if (world.is_root())
      fmt::print("{}", json_ ? dump_json(findings) + "\n" : examination_text(findings));
    return findings.at("problems").empty() ? kExitDone : kExitFailure;
  }

 private:
  std::vector<std::string> assignments_;
  bool json_ = false;
};

const CommandRegistration<Doctor> registration("doctor",
                                               "Check the ranks, devices, network and kernels");

}  // namespace
}  // namespace phasor
