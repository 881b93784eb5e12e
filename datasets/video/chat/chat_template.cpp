#include "datasets/video/chat/chat_template.h"

#include "platform/core/error.h"

namespace phasor {
namespace {

/// A template written here has its options as JSON between these, on its first line.
constexpr std::string_view kOwnOpening = "{%- set phasor = ";
constexpr std::string_view kOwnClosing = " %}\n";

constexpr std::string_view kJinjaEmptyQuestion =
    "([] if messages[1 if given else 0]['role'] == 'user' else [{'role': 'user', 'content': ''}])"
    " + ";

/// Sets `block` and `words` for a reply of Qwen3.
constexpr std::string_view kJinjaThoughts = R"(
    {%- set pieces = turn['content'].split('</think>') %}
    {%- set answers = loop.last and not loop.first %}
    {%- set thoughts = pieces[0].split('<think>')[-1].strip('\n') if pieces[1:] else '' %}
    {%- set block = '<think>\n' + thoughts + '\n</think>\n\n' if answers else '' %}
    {%- set words = pieces[-1].lstrip('\n') if answers or pieces[1:] else pieces[0] %})";

/// A Jinja string reads like one of JSON.
std::string jinja_string(const Markup& markup) { return dump_json(markup.text()); }

std::string jinja_framed(const ChatFormat::Frame& frame, std::string_view content, bool trims) {
  return fmt::format("{} + ({}){} + {}", jinja_string(frame.before), content, trims ? "|trim" : "",
                     jinja_string(frame.after));
}

}  // namespace

std::string chat_template_in(const Json& tokenizer_config, const std::string& origin) {
  const Json& stored = member_or_null(tokenizer_config, "chat_template");
  if (stored.is_string()) return stored;
  if (stored.empty()) return "";
  for (const Json& one : stored) {
    if (member_or_null(one, "name") == "default" && member_or_null(one, "template").is_string())
      return one["template"];
  }
  fail(R"({}: expected text as "chat_template", or a list with one named "default", found {:.60})",
       origin, dump_json(stored));
}

std::optional<ChatOptions> exported_chat(std::string_view chat_template,
                                         const std::shared_ptr<const Tokenizer>& tokenizer) {
  if (!chat_template.starts_with(kOwnOpening)) return std::nullopt;
  const std::string_view line = chat_template.substr(0, chat_template.find(kOwnClosing));
  const Json own = Json::parse(line.substr(kOwnOpening.size()), nullptr, false);
  if (!member_or_null(own, "system").is_string()) return std::nullopt;
  for (const std::string& name : chat_format_names()) {
    if (member_or_null(own, "format") != name ||
        !make_chat_format(name, *tokenizer).missing_token.empty())
      continue;
    ChatOptions options{name, own["system"].get<std::string>()};
    if (write_chat_template(Chat(options, tokenizer, Config({}, ""))) == chat_template)
      return options;
  }
  return std::nullopt;
}

std::string write_chat_template(const Chat& chat) {
  const ChatFormat& format = chat.format();
  const bool within = format.system_within_user;
  const bool has_default = !format.system_prompt.empty() || format.always_system;
  const std::string system =
      format.only_media ? "''" : jinja_framed(format.system, "prompt", format.trims && !within);
  const std::string question = format.only_media ? "''"
                               : within ? "(system if loop.first else '') + turn['content']"
                                        : "turn['content']";
  const bool thinks = !format.last_opening.pieces.empty();
  const std::string answer = thinks ? "words" : "turn['content']";
  const std::string reply_opening = thinks ? "block" : R"(("" if loop.last else ''))";
  const Json options{{"format", format.name}, {"system", format.system_prompt}};
  return fmt::format("{}{}{}", kOwnOpening, dump_json(options), kOwnClosing) +
         fmt::format(R"({{%- set given = messages[0]['role'] == 'system' %}}
{{%- set prompt = messages[0]['content'] if given else phasor['system'] %}}
{{%- set system = ({system}) if given or {has_default} else '' %}}
{{{{- {start} }}}}
{{%- for turn in {first}messages[(1 if given else 0):] %}}
  {{%- if turn['role'] == 'user' %}}
    {{{{- {question} }}}}
  {{%- else %}}{thoughts}
    {{{{- {opening} + {reply_opening} + {answer} + {closing} }}}}
  {{%- endif %}}
{{%- endfor %}}
{{%- if add_generation_prompt %}}
  {{{{- {opening} + {last_opening} }}}}
{{%- endif %}}
)",
                     fmt::arg("system", system),
                     fmt::arg("first", within ? kJinjaEmptyQuestion : ""),
                     fmt::arg("thoughts", thinks ? kJinjaThoughts : ""),
                     fmt::arg("reply_opening", reply_opening), fmt::arg("has_default", has_default),
                     fmt::arg("start", jinja_string(format.start) + (within ? "" : " + system")),
                     fmt::arg("question", jinja_framed(format.user, question, format.trims)),
                     fmt::arg("opening", jinja_string(format.assistant.before)),
                     fmt::arg("last_opening", jinja_string(format.last_opening)),
                     fmt::arg("answer", jinja_framed(format.reply, answer, format.trims)),
                     fmt::arg("closing", jinja_string(format.assistant.after)));
}

}  // namespace phasor
