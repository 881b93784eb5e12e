#include <unistd.h>

#include "encodings/core/probe.h"
#include "launch/cli/command.h"
#include "launch/cli/heat_map.h"
#include "platform/config/reference.h"
#include "platform/core/error.h"
#include "platform/core/json.h"

namespace phasor {
namespace {

class List final : public Command {
 public:
  std::vector<Argument> arguments() override { return {{"--json", &json_, "Print JSON"}}; }

  int run(const Communicator& world) override {
    if (!world.is_root()) return kExitDone;
    Json all = Json::array();
    for (const auto& [name, kind] : encoding_kinds()) {
      Json options = Json::object();
      for (const Key& key : kind.keys("")) {
        options[key.name] = {{"help", key.help}, {"takes", key.expectation()}};
        if (key.fallback) options[key.name]["default"] = to_toml(*key.fallback);
      }
      all.push_back({{"name", name}, {"summary", kind.summary}, {"options", options}});
      if (!json_) fmt::print("{}: {}\n{}\n", name, kind.summary, keys_as_text(kind.keys("")));
    }
    if (json_) fmt::print("{}\n", dump_json({{"encodings", all}}));
    return kExitDone;
  }

 private:
  bool json_ = false;
};

class Show final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"NAME", &name_, "An encoding, or several joined by +", true},
            {"--layout", &layout_, "Segments such as text:2,video:2x2x3,text:2; up to 2048 tokens"},
            {"--head-dim", &head_dim_, "Channels of a head"},
            {"--heads", &heads_, "Heads of the model, of which the first is shown"},
            {"--set", &assignments_, "encoding.key=value; may be repeated"},
            {"--json", &json_, "Print the scores as JSON"}};
  }

  std::string footer() const override {
    return "Every token has the query q_i = sin(i + 1) and the key k_i = cos(2i + 1). Entry "
           "[m][n]\n"
           "is the encoded query of token m times the encoded key of token n, plus any bias.";
  }

  int run(const Communicator& world) override {
    const Layout layout = parse_layout(layout_);
    if (layout.tokens() > 2048) fail("--layout {}: expected at most 2048 tokens", layout_);
    if (head_dim_ < 1 || head_dim_ > 1024) fail("--head-dim {}: expected 1 to 1024", head_dim_);
    if (heads_ < 1 || heads_ > 64) fail("--heads {}: expected 1 to 64", heads_);
    Config config(overlay(parse_overrides(assignments_), {{"encoding.name", {{name_}, "NAME"}}}),
                  "encodings show");
    const EncodingChoice choice = read_encoding_choice(config);
    config.refuse_unknown_keys();
    const at::Tensor scores = probe_scores(choice, config, layout, heads_, head_dim_);
    if (!world.is_root()) return kExitDone;
    if (!json_) {
      const bool colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
      fmt::print("{} on {}: queries go down, keys across\n{}", name_, layout_,
                 heat_map(scores, colour));
      return kExitDone;
    }
    Json rows = Json::array();
    for (const at::Tensor& row : scores.unbind()) {
      rows.push_back(std::vector(row.data_ptr<float>(), row.data_ptr<float>() + row.numel()));
    }
    fmt::print("{}\n", dump_json({{"scores", rows}}));
    return kExitDone;
  }

 private:
  std::string name_;
  std::string layout_ = "text:32";
  int64_t head_dim_ = 64;
  int64_t heads_ = 8;
  std::vector<std::string> assignments_;
  bool json_ = false;
};

const CommandRegistration<List> list("encodings list", "List the encodings and their options");
const CommandRegistration<Show> show("encodings show", "Draw what an encoding does to attention");

}  // namespace
}  // namespace phasor
