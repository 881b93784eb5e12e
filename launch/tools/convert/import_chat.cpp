#include <fmt/ranges.h>

#include <array>

#include "datasets/video/chat/chat_template.h"
#include "launch/tools/convert/import.h"
#include "platform/core/error.h"
#include "platform/core/hub.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxTemplateBytes = 1 << 20;
constexpr const char* kTokenizerConfig = "tokenizer_config.json";
constexpr const char* kTemplateFile = "chat_template.jinja";
constexpr const char* kTokensFile = "special_tokens_map.json";

Json json_if_there(const fs::path& path) { return fs::exists(path) ? read_json(path) : Json(); }

/// `bos_token` and the like, which transformers gives to every template.
Json special_token_variables(const std::string& source, const Json& config) {
  Json all = Json::object();
  if (dump_json(member_or_null(config, "tokenizer_class")).starts_with("\"LlamaTokenizer"))
    all = {{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}};
  if (config.is_object()) all.update(config);
  if (!config.contains("added_tokens_decoder")) {
    const Json older = json_if_there(
        (is_hub_name(source) ? hub_snapshot(source, {kTokensFile}) : fs::path(source)) /
        kTokensFile);
    if (older.is_object()) all.update(older);
  }
  Json tokens = Json::object();
  for (const auto& [key, value] : all.items()) {
    const Json& name = value.is_object() ? member_or_null(value, "content") : value;
    if (key.ends_with("_token") && name.is_string()) tokens[key] = name;
  }
  return tokens;
}

Json template_variables(const Conversation& conversation, Json variables) {
  constexpr std::array kRoles{"system", "user", "assistant"};
  for (const Turn& turn : conversation) {
    variables["messages"].push_back(
        {{"role", kRoles.at(static_cast<size_t>(turn.role))}, {"content", turn.parts[0].text}});
  }
  variables["add_generation_prompt"] = conversation.back().role == Role::User;
  variables["tools"] = variables["documents"] = nullptr;
  return variables;
}

ChatOptions rendered_chat(const std::string& text, const Json& tokens,
                          const std::shared_ptr<const Tokenizer>& tokenizer,
                          const std::string& origin) {
  // Qwen3's template and those of Llama 3.1 and later leave these to their caller.
  const Json chosen{{"enable_thinking", false}, {"date_string", kChatDate}};
  const auto render = [&](const std::vector<Conversation>& probes) {
    Json cases = Json::array();
    for (const Conversation& probe : probes) {
      cases.push_back(template_variables(probe, tokens));
      cases.back().update(chosen);
    }
    return render_jinja(text, cases, origin);
  };
  const ChatOptions options = match_chat(render, tokenizer, origin);
  if (options.format == "qwen3") log::info("prompts are those of enable_thinking=False");
  if (options.format == "llama3.1") log::info("prompts are those of date_string={:?}", kChatDate);
  return options;
}

ChatOptions stored_chat(const std::string& source,
                        const std::shared_ptr<const Tokenizer>& tokenizer) {
  const fs::path folder = chat_folder(source);
  const Json config = json_if_there(folder / kTokenizerConfig);
  const bool has_file = fs::exists(folder / kTemplateFile);
  const fs::path origin = folder / (has_file ? kTemplateFile : kTokenizerConfig);
  const std::string text = has_file ? read_text_file(origin, kMaxTemplateBytes)
                                    : chat_template_in(config, origin.string());
  if (text.size() > kMaxTemplateBytes || (has_file && trim(text).empty())) {
    fail("{}: expected a chat template of up to {}, found {}", origin,
         format_bytes(kMaxTemplateBytes), has_file ? "an empty file" : format_bytes(text.size()));
  }
  if (trim(text).empty()) {
    for (const char* file : {kTokenizerConfig, kTemplateFile}) {
      if (is_hub_name(source) && !fs::exists(folder / file) && optional_hub_file(source, file))
        return stored_chat(source, tokenizer);
    }
    log::info("{} has no chat template; --set chat.format=NAME chooses a format", source);
    return {};
  }
  if (const auto own = exported_chat(text, tokenizer)) return *own;
  return rendered_chat(text, special_token_variables(source, config), tokenizer, origin.string());
}

}  // namespace

fs::path chat_folder(const std::string& source) {
  return is_hub_name(source) ? hub_snapshot(source, {kTokenizerConfig, kTemplateFile})
                             : fs::path(source);
}

std::string import_chat(const std::string& source,
                        const std::shared_ptr<const Tokenizer>& tokenizer,
                        const Settings& changes) {
  for (const auto& [key, setting] : changes) {
    if (key != "chat.format" && key != "chat.system")
      fail("--set {}: of a language model, only chat.format and chat.system can be set", key);
  }
  Config keys(changes, source);
  if (!changes.contains("chat.format")) {
    try {
      const ChatOptions found = stored_chat(source, tokenizer);
      keys.add_defaults({{"chat.format", {{found.format}, source}}});
      if (found.system) keys.add_defaults({{"chat.system", {{*found.system}, source}}});
    } catch (const UserError& error) {
      fail("{}; or choose one of {} with --set chat.format=NAME, and --set chat.system=TEXT",
           error.what(), fmt::join(chat_format_names(), ", "));
    }
  }
  const auto options = keys.read<ChatOptions>();
  const Chat chat(options, tokenizer, keys);
  const std::string& system = chat.format().system_prompt;
  log::info("chat.format = {}, with {}", options.format,
            system.empty() ? "no system prompt" : fmt::format("the system prompt {:?}", system));
  return fmt::format("\n[chat]\nformat = {}\n", to_toml({options.format})) +
         (options.system ? fmt::format("system = {}\n", to_toml({*options.system})) : "");
}

}  // namespace phasor
