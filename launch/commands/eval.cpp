#include "launch/cli/command.h"
#include "launch/run/plan.h"
#include "launch/run/saved_model.h"
#include "launch/run/start.h"
#include "launch/tasks/text_evaluation.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

class Eval final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &path_, "A run (its latest checkpoint), a checkpoint or an imported model", true},
        {"--set", &assignments_,
         "key=value: eval.lengths, eval.tokens, data.path, train.device, an encoding's option"},
        {"--by-position", &by_position_, "Also print the loss by position in the window"},
        {"--json", &json_, "Print JSON, which always has the loss by position"}};
  }

  int run(const Communicator& world) override {
    const SavedModel saved(path_, assignments_, world);
    const RunConfig& config = saved.config;
    if (config.task.data_path.empty()) {
      config.config.refuse("data.path", "is not set; add --set data.path=FOLDER");
    }
    if (config.eval.tokens == 0) config.config.refuse("eval.tokens", "leaves nothing to evaluate");
    const TextDataset data(config.task.data_path);
    check_same_tokens(saved.checkpoint, saved.folder, data, config.config);
    if (data.tokens("val") < 2) config.config.refuse("data.path", "holds no held-out tokens");
    if (saved.checkpoint.state.value("data_fingerprint", data.fingerprint()) !=
        data.fingerprint()) {
      log::info("{} is not the data that this model trained on", config.task.data_path);
    }

    log::info("evaluating {}", saved.folder);
    TextEvaluation evaluation{config.eval.lengths, config.eval.tokens,
                              tokens_per_pass(config, saved.hardware.device)};
    if (evaluation.lengths.empty()) evaluation.lengths = {config.task.sequence_length};
    const Json result = evaluate_text(saved.model, data, evaluation, world);
    log::end_progress();
    if (!world.is_root()) return kExitDone;
    if (json_) {
      fmt::print("{}\n", dump_json({{"step", saved.checkpoint.step},
                                    {"data_fingerprint", data.fingerprint()},
                                    {"eval", result}}));
    } else {
      fmt::print("{}", evaluation_table(result, by_position_));
    }
    return kExitDone;
  }

 private:
  std::string path_;
  std::vector<std::string> assignments_;
  bool by_position_ = false;
  bool json_ = false;
};

const CommandRegistration<Eval> registration("eval", "Measure perplexity on held-out text");

}  // namespace
}  // namespace phasor
