#include "checkpoints/safetensors.h"
#include "datasets/conversations/chat.h"
#include "launch/cli/command.h"
#include "launch/run/saved_model.h"
#include "launch/tasks/text/text_generation.h"
#include "launch/tasks/text/text_settings.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kMaxTokens = 1 << 20;

class Generate final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &path_, "A run (its latest checkpoint), a checkpoint or an imported model", true},
        {"--prompt", &prompt_, "The text to continue; it starts a document"},
        {"--chat", &chat_, "The prompt is a user's turn in chat.format; print the reply"},
        {"--tokens", &sampling_.tokens, "The most tokens to add"},
        {"--temperature", &sampling_.temperature, "0 always takes the likeliest token"},
        {"--top-k", &sampling_.top_k, "Draw among this many likeliest tokens; 0 for all"},
        {"--seed", &sampling_.seed, "The same seed gives the same text"},
        {"--set", &assignments_, "key=value: train.device, chat.system, an encoding's option"},
        {"--logits", &logits_, "Write the prompt's tokens and logits to this safetensors file"},
        {"--json", &json_, "Print the prompt, the added text and its tokens as JSON"}};
  }

  int run(const Communicator& world) override {
    if (sampling_.tokens < 0 || sampling_.tokens > kMaxTokens) {
      fail("--tokens {}: expected 0 to {}", sampling_.tokens, kMaxTokens);
    }
    if (sampling_.top_k < 0) fail("--top-k {}: expected at least 0", sampling_.top_k);
    if (std::isnan(sampling_.temperature) || sampling_.temperature < 0) {
      fail("--temperature {}: expected at least 0", sampling_.temperature);
    }
    if (fs::is_directory(logits_)) fail("--logits {}: expected a file, found a folder", logits_);
    world.on_root([&] { generate(); });
    return kExitDone;
  }

 private:
  void generate() {
    // One token at a time gains nothing from bf16.
    assignments_.insert(assignments_.begin(), "train.precision=fp32");
    Devices devices;
    SavedModel saved(path_, parse_overrides(assignments_), devices, {});
    const auto& settings = saved.config.of<TextSettings>();
    const auto& model = dynamic_cast<const LanguageModel&>(saved.workload->model());
    saved.load(devices, {});
    const std::string definition = saved.checkpoint.file("tokenizer.json");
    if (definition.empty()) {
      fail("{}: has no tokenizer, since its data was prepared without --tokenizer", saved.folder);
    }
    const std::shared_ptr<const Tokenizer> tokenizer =
        make_tokenizer(definition, saved.folder.string());
    std::optional<Chat> chat;
    std::vector<int32_t> prompt;
    if (chat_) {
      chat.emplace(settings.chat, tokenizer, saved.config.config);
      prompt = chat->encode({{Role::User, {{prompt_}}}}).ids;
    } else {
      prompt = tokenizer->encode(prompt_);
      prompt.insert(prompt.begin(),
                    saved.checkpoint.state.value("prompt_start", tokenizer->end_of_text()));
    }
    const int64_t longest = std::ssize(prompt) + std::max<int64_t>(0, sampling_.tokens - 1);
    if (const auto reason = model.encoding().refuses(Layout::text(longest))) {
      fail("--tokens {} after a prompt of {}: {}", sampling_.tokens, prompt.size(), *reason);
    }
    if (!logits_.empty()) write_logits(model, prompt);
    print_continuation(model, prompt, *tokenizer, chat);
  }

  void print_continuation(const LanguageModel& model, const std::vector<int32_t>& prompt,
                          const Tokenizer& tokenizer, const std::optional<Chat>& chat) const {
    if (!json_ && !chat) fmt::print("{}", prompt_);
    std::vector<int32_t> added;
    bool before_reply = chat.has_value();
    const auto ends = [&](int32_t token) {
      return chat ? chat->ends_reply(token) : tokenizer.ends_text(token);
    };
    generate_text(model, prompt, ends, sampling_, [&](int32_t token) {
      added.push_back(token);
      if (json_) return;
      std::string text = tokenizer.decode({&token, 1});
      if (before_reply) text.erase(0, text.find_first_not_of(" \n"));
      before_reply = before_reply && text.empty();
      fmt::print("{}", text);
      std::fflush(stdout);
    });
    const Json result{{"prompt", prompt_},
                      {"text", chat ? chat->reply_text(added) : tokenizer.decode(added)},
                      {"tokens", added}};
    fmt::print("{}\n", json_ ? dump_json(result) : "");
  }

  void write_logits(const LanguageModel& model, const std::vector<int32_t>& prompt) const {
    DecodeState state;
    const at::Tensor ids = as_input(model, prompt);
    write_safetensors(partial_path(logits_),
                      {{"tokens", ids[0]}, {"logits", model.logits(model.decode(ids, state))[0]}});
    publish(partial_path(logits_), logits_);
  }

  std::string path_;
  std::string prompt_;
  Sampling sampling_;
  std::vector<std::string> assignments_;
  std::string logits_;
  bool chat_ = false;
  bool json_ = false;
};

const CommandRegistration<Generate> registration("generate",
                                                 "Continue a text, or reply to a prompt");

}  // namespace
}  // namespace phasor
