#include "launch/exchange/import_chat.h"

#include <fmt/ranges.h>

#include "datasets/conversations/chat_template.h"
#include "launch/exchange/source.h"
#include "platform/core/error.h"
#include "platform/core/hub.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxTemplateBytes = 1 << 20;

struct StoredTemplate {
  std::string text;
  std::string origin;
};

StoredTemplate stored_template(const std::string& source) {
  StoredTemplate found{.origin = source};
  if (const auto path = source_file(source, "tokenizer_config.json"))
    found = {chat_template_in(read_json(*path)), path->string()};
  // The file of its own wins, but is not worth asking the hub for.
  if (!found.text.empty() && is_hub_name(source)) return found;
  if (const auto path = source_file(source, "chat_template.jinja"))
    found = {read_text_file(*path, kMaxTemplateBytes), path->string()};
  return found;
}

ChatOptions recognised_chat(const StoredTemplate& stored, const std::string& source,
                            const Json& config) {
  std::vector<std::string> names{
      (fs::path(source) / "").lexically_normal().parent_path().filename()};
  if (config.contains("_name_or_path") && config["_name_or_path"].is_string())
    names.push_back(config["_name_or_path"].get<std::string>());
  if (const auto known = recognise_chat(stored.text, names)) return *known;
  fail("{}: the chat template {} is not known; choose one of {} with --set chat.format=NAME",
       stored.origin, describe_chat_template(stored.text), fmt::join(chat_format_names(), ", "));
}

}  // namespace

ChatOptions import_chat(const std::string& source, const Json& config,
                        const std::shared_ptr<const Tokenizer>& tokenizer,
                        const Settings& changes) {
  for (const auto& [key, setting] : changes) {
    if (key != "chat.format" && key != "chat.system")
      fail("--set {}: of a language model, only chat.format and chat.system can be set", key);
  }
  Config keys(changes, source);
  if (!changes.contains("chat.format")) {
    const StoredTemplate stored = stored_template(source);
    const ChatOptions found = recognised_chat(stored, source, config);
    keys.add_defaults({{"chat.format", {{found.format}, stored.origin}}});
    if (found.system) keys.add_defaults({{"chat.system", {{*found.system}, stored.origin}}});
  }
  auto options = keys.read<ChatOptions>();
  const Chat chat(options, tokenizer, keys);
  const std::string& system = chat.format().system_prompt;
  log::info("chat.format = {}, with {}", options.format,
            system.empty() ? "no system prompt" : fmt::format("the system prompt {:?}", system));
  return options;
}

}  // namespace phasor
