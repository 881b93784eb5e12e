#include "datasets/conversations/chat_template.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// A template written here has its options as JSON between these, on its first line.
constexpr std::string_view kOwnOpening = "{%- set phasor = ";
constexpr std::string_view kOwnClosing = " %}\n";

std::optional<ChatOptions> own_chat_options(std::string_view text) {
  text.remove_prefix(kOwnOpening.size());
  const std::string_view line = text.substr(0, text.find(kOwnClosing));
  const Json own = parse_json(line, "the first line of the chat template");
  if (!own.contains("format") || !own.contains("system") || !own["system"].is_string())
    return std::nullopt;
  for (const std::string& name : chat_format_names()) {
    if (own["format"] == name) return ChatOptions{name, own["system"].get<std::string>()};
  }
  return std::nullopt;
}

/// Templates write a line end in a string either as it is, or with a backslash.
std::string without_escapes(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool escaped = text[at] == '\\' && at + 1 < text.size();
    if (escaped) ++at;
    plain += escaped && text[at] == 'n' ? '\n' : text[at];
  }
  return plain;
}

/// A whole system turn within one string of a ChatML template is its default one.
std::optional<std::string> chatml_system_prompt(const std::string& text) {
  constexpr std::string_view kOpening = "<|im_start|>system\n";
  for (size_t at = text.find(kOpening); at != std::string::npos; at = text.find(kOpening, at + 1)) {
    const size_t begin = at + kOpening.size();
    const size_t end = text.find_first_of("<{}", begin);
    if (end == std::string::npos || !std::string_view(text).substr(end).starts_with("<|im_end|>"))
      continue;
    std::string prompt = text.substr(begin, end - begin);
    if (!prompt.starts_with('\'') && !prompt.starts_with('"')) return prompt;
  }
  return std::nullopt;
}

ChatOptions chat_by_name(const std::vector<std::string>& names) {
  for (const std::string& given : names) {
    const std::string name = to_lower(given);
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    if (has("vicuna")) return {.format = "vicuna"};
    if ((has("llama-2") || has("llama2")) && has("chat")) return {.format = "llama2"};
  }
  return {};
}

/// A Jinja string reads like one of JSON.
std::string jinja_string(const Markup& markup) { return dump_json(markup.text()); }

std::string jinja_framed(const ChatFormat::Frame& frame, std::string_view content, bool trims) {
  return fmt::format("{} + ({}){} + {}", jinja_string(frame.before), content, trims ? "|trim" : "",
                     jinja_string(frame.after));
}

}  // namespace

std::string chat_template_in(const Json& tokenizer_config) {
  if (!tokenizer_config.contains("chat_template")) return "";
  const Json& stored = tokenizer_config["chat_template"];
  if (stored.is_string()) return stored;
  for (const Json& one : stored) {
    if (one.contains("name") && one["name"] == "default" && one.contains("template") &&
        one["template"].is_string())
      return one["template"];
  }
  return stored.empty() ? "" : dump_json(stored.type_name());
}

std::optional<ChatOptions> recognise_chat(std::string_view chat_template,
                                          const std::vector<std::string>& names) {
  if (trim(chat_template).empty()) return chat_by_name(names);
  std::string text(chat_template);
  std::erase(text, '\r');
  if (text.starts_with(kOwnOpening)) return own_chat_options(text);
  text = without_escapes(text);
  const auto has = [&](const char* mark) { return text.find(mark) != std::string::npos; };
  if (has("<|im_start|>assistant\n") && has("<|im_end|>") && !has("bos_token")) {
    if (has("enable_thinking") && has("<think>\n\n</think>\n\n"))
      return ChatOptions{"qwen3", chatml_system_prompt(text)};
    // A model that always thinks first has its own opening.
    if (has("assistant\n<think>")) return std::nullopt;
    return ChatOptions{"chatml", chatml_system_prompt(text)};
  }
  if (has("<|start_header_id|>assistant<|end_header_id|>\n\n") && has("<|eot_id|>"))
    return ChatOptions{.format = has("Cutting Knowledge Date") ? "llama3.1" : "llama3"};
  if (has("[INST] ") && has("<<SYS>>")) return ChatOptions{.format = "llama2"};
  if (has("USER: ") && has("ASSISTANT:") && has("A chat between a curious user"))
    return ChatOptions{.format = "vicuna"};
  return std::nullopt;
}

std::string describe_chat_template(std::string_view chat_template) {
  constexpr size_t kMostMarks = 4;
  constexpr size_t kLongest = 60;
  std::vector<std::string_view> marks;
  for (size_t at = chat_template.find('<');
       at != std::string_view::npos && marks.size() < kMostMarks;
       at = chat_template.find('<', at + 1)) {
    const std::string_view rest = chat_template.substr(at, kLongest);
    const std::string_view mark = rest.substr(0, rest.find_first_of("> \n") + 1);
    if (mark.ends_with('>') && std::ranges::count(marks, mark) == 0) marks.push_back(mark);
  }
  return marks.empty() ? fmt::format("that starts {:?}", chat_template.substr(0, kLongest))
                       : fmt::format("with {:?}", fmt::join(marks, ", "));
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
  const std::string answer =
      format.last_opening.pieces.empty()
          ? "turn['content']"
          : R"(turn['content'].lstrip('\n') if loop.last else turn['content'])";
  const Json options{{"format", format.name}, {"system", format.system_prompt}};
  return fmt::format("{}{}{}", kOwnOpening, dump_json(options), kOwnClosing) +
         fmt::format(R"({{%- set given = messages[0]['role'] == 'system' %}}
{{%- set prompt = messages[0]['content'] if given else phasor['system'] %}}
{{%- set system = ({system}) if given or {has_default} else '' %}}
{{{{- {start} }}}}
{{%- for turn in messages[(1 if given else 0):] %}}
  {{%- if turn['role'] == 'user' %}}
    {{{{- {question} }}}}
  {{%- else %}}
    {{{{- {opening} + ({last_opening} if loop.last else '') + {answer} + {closing} }}}}
  {{%- endif %}}
{{%- endfor %}}
{{%- if add_generation_prompt %}}
  {{{{- {opening} + {last_opening} }}}}
{{%- endif %}}
)",
                     fmt::arg("system", system), fmt::arg("has_default", has_default),
                     fmt::arg("start", jinja_string(format.start) + (within ? "" : " + system")),
                     fmt::arg("question", jinja_framed(format.user, question, format.trims)),
                     fmt::arg("opening", jinja_string(format.assistant.before)),
                     fmt::arg("last_opening", jinja_string(format.last_opening)),
                     fmt::arg("answer", jinja_framed(format.reply, answer, format.trims)),
                     fmt::arg("closing", jinja_string(format.assistant.after)));
}

}  // namespace phasor
