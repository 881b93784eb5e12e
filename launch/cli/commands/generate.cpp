#include "launch/cli/command.h"
#include "launch/cli/plugin_arguments.h"
#include "launch/trainer/plan.h"
#include "launch/trainer/saved_model.h"
#include "launch/trainer/task/generation.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kMaxTokens = 1 << 20;

class Generate final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &path_, "A run (its latest checkpoint), a checkpoint or an imported model", true},
        {"--prompt TEXT", &request_.prompt, "The text to continue; it starts a document"},
        {"--chat", &request_.chat, "Apply the chat template (chat.format) and print the reply"},
        {"--video PATH", &request_.video, "Video models: a video, a folder of frames or an image"},
        {"--tokens N", &request_.sampling.tokens, "Maximum number of new tokens"},
        {"--temperature X", &request_.sampling.temperature, "Sampling temperature; 0 is greedy"},
        {"--top-k N", &request_.sampling.top_k, "Sample from the N likeliest tokens; 0 for all"},
        {"--seed N", &request_.sampling.seed, "Random seed for sampling"},
        {"--set KEY=VALUE", &assignments_,
         "Override train.device, train.shard, train.context_ranks, chat.system or an encoding's "
         "option"},
        plugins_.plugin(),
        plugins_.trust(),
        {"--logits FILE", &request_.logits, "Write the prompt's tokens and logits as safetensors"},
        {"--json", &json_, "Print the prompt, the new text and its tokens as JSON"}};
  }

  int run(const Communicator& world) override {
    if (request_.sampling.tokens < 0 || request_.sampling.tokens > kMaxTokens) {
      fail("--tokens {}: expected 0 to {}", request_.sampling.tokens, kMaxTokens);
    }
    if (request_.sampling.top_k < 0)
      fail("--top-k {}: expected at least 0", request_.sampling.top_k);
    if (std::isnan(request_.sampling.temperature) || request_.sampling.temperature < 0) {
      fail("--temperature {}: expected at least 0", request_.sampling.temperature);
    }
    if (fs::is_directory(request_.logits))
      fail("--logits {}: expected a file, found a folder", request_.logits);
    // One token at a time gains nothing from bf16.
    assignments_.insert(assignments_.begin(), "train.precision=fp32");
    const Settings changes = parse_overrides(plugins_.after(assignments_));
    if (changes.contains("train.shard") || changes.contains("train.context_ranks")) {
      generate(changes, world);
    } else {
      world.on_root([&] { generate(changes, {}); });
    }
    return kExitDone;
  }

 private:
  /// The root's context group generates, and the other ranks only lend it their weights.
  void generate(const Settings& changes, const Communicator& ranks) {
    Devices devices;
    SavedModel saved(path_, changes, devices, ranks, plugins_.trusts_code);
    check_parallel(saved.config, *saved.model, ranks.size());
    request_.load_weights = [&] { saved.load(devices, ranks); };
    if (ranks.size() > 1) std::exchange(request_.load_weights, [] {})();
    request_.print = std::bind_front(&Generate::print, this);
    if (!ranks.is_root()) {
      request_.logits.clear();
      request_.print = [](const Tokenizer&, const Chat*, const auto& draw) { draw({}); };
    }
    const Lockstep lockstep = saved.model->lockstep();
    ranks.together([&] {
      lockstep.forward([&] {
        if (lockstep.data_rank(ranks) == 0)
          saved.config.own->generate(saved.config, saved.stored(), *saved.model, request_);
      });
    });
  }

  void print(const Tokenizer& tokenizer, const Chat* chat,
             const std::function<void(const GenerationRequest::Emit&)>& draw) const {
    if (!json_ && chat == nullptr) fmt::print("{}", request_.prompt);
    std::vector<int32_t> added;
    bool before_reply = chat != nullptr;
    draw([&](int32_t token) {
      added.push_back(token);
      if (json_) return;
      std::string text = tokenizer.decode({&token, 1});
      if (before_reply) text.erase(0, text.find_first_not_of(" \n"));
      before_reply = before_reply && text.empty();
      fmt::print("{}", text);
      std::fflush(stdout);
    });
    const Json result{{"prompt", request_.prompt},
                      {"text", chat != nullptr ? chat->reply_text(added) : tokenizer.decode(added)},
                      {"tokens", added}};
    fmt::print("{}\n", json_ ? dump_json(result) : "");
  }

  std::string path_;
  GenerationRequest request_;
  std::vector<std::string> assignments_;
  PluginArguments plugins_;
  bool json_ = false;
};

const CommandRegistration<Generate> registration("generate",
                                                 "Continue a text, or reply to a prompt");

}  // namespace
}  // namespace phasor
