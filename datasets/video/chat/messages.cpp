#include "datasets/video/chat/messages.h"

#include <algorithm>
#include <array>

#include "datasets/video/chat/record_keys.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// Keys of a record or a turn that change what is to be learned, with what they stand for.
constexpr auto kUnsupportedKeys = std::to_array<std::pair<const char*, const char*>>(
    {{"tools", "tool calls"},
     {"tool_calls", "tool calls"},
     {"function_call", "tool calls"},
     {"chosen", "preference pairs"},
     {"rejected", "preference pairs"},
     {"rejected_response", "preference pairs"},
     {"rejected_messages", "preference pairs"},
     {"completions", "rated steps"},
     {"audios", "sounds"},
     {"reasoning_content", "thoughts outside a turn's text"},
     {"thinking", "thoughts outside a turn's text"}});

/// Why a record or a turn cannot be represented; empty if it can.
std::string unsupported_in(const Json& object) {
  for (const auto& [key, meaning] : kUnsupportedKeys) {
    const Json& value = member_or_null(object, key);
    // A list of tools is often saved as text.
    if (value.empty() || value == false || value == Json(std::string()) || value == "[]") continue;
    return fmt::format("{} are not supported, found \"{}\"", meaning, key);
  }
  for (const char* key : {"kto_tag", "label"}) {
    if (member_or_null(object, key) == false)
      return fmt::format("answers rated as bad are not supported, found \"{}\": false", key);
  }
  return member_or_null(object, "objects").contains("bbox")
             ? R"(boxes outside a turn's text are not supported, found "objects")"
             : "";
}

void refuse_unsupported(const Json& object) {
  if (const std::string reason = unsupported_in(object); !reason.empty()) fail("{}", reason);
}

/// The key that gives a turn's loss another weight than 1, or null.
const char* weight_key(const Json& message) {
  const char* key = key_among(message, {"weight", "loss", "loss_scale"});
  return key == nullptr || message[key] == 1 || message[key] == true ? nullptr : key;
}

const Json* system_prompt_of(const Json& record) {
  const Json* prompt = value_under(record, {"system", "system_prompt"});
  return prompt != nullptr && *prompt != Json(std::string()) ? prompt : nullptr;
}

Role role_of(const Json& message) {
  const std::string name = to_lower(trim(label_under(message, {"from", "role"})));
  if (name == "human" || name == "user") return Role::User;
  if (name == "gpt" || name == "assistant") return Role::Assistant;
  if (name == "system" || name == "developer") return Role::System;
  const std::string found = shown_value(value_under(message, {"from", "role"}));
  if (name.starts_with("tool") || name.starts_with("function") || name == "observation")
    fail("tool calls are not supported, found a turn from {}", found);
  fail(R"(expected human, gpt or system in "from", found {})", found);
}

bool has_loss(const Json& message) {
  const char* key = weight_key(message);
  if (key == nullptr) return true;
  if (message[key] == 0 || message[key] == false) return false;
  fail("expected 0, 1, false or true in \"{}\", found {}", key, shown_value(&message[key]));
}

TurnPart text_part(const Json* value) {
  if (value == nullptr) return {};
  // The answer to "How many?" is often saved as a number.
  if (!value->is_string() && !value->is_number())
    fail("expected text or a list of typed parts, found {}", shown_value(value));
  return {value->is_string() ? value->get<std::string>() : dump_json(*value)};
}

TurnPart typed_part(const Json& part, std::vector<MediaPlaceholder>& marks) {
  const std::string type = label_under(part, {"type"});
  if (type == "text") return text_part(value_under(part, {"text", "value"}));
  const bool is_video = type == "video" || type == "video_url";
  if (!is_video && type != "image" && type != "image_url")
    fail(R"(expected text, image or video as a part's "type", found {})", shown_value(&part));
  const Json* file = value_under(part, {type.c_str(), "path", "url", "value"});
  marks.push_back({is_video, file == nullptr ? Json() : *file});
  return {.medium = std::ssize(marks) - 1};
}

Turn turn_of(const Json& message, std::vector<MediaPlaceholder>& marks) {
  Turn turn{role_of(message)};
  refuse_unsupported(message);
  turn.has_loss = turn.role != Role::Assistant || has_loss(message);
  const Json* content = value_under(message, {"value", "content"});
  if (content != nullptr && content->is_array()) {
    for (const Json& part : *content) turn.parts.push_back(typed_part(part, marks));
  } else {
    turn.parts.push_back(text_part(content));
  }
  const auto is_blank = [](const TurnPart& part) {
    return part.medium < 0 && trim(part.text).empty();
  };
  if (turn.role != Role::System && std::ranges::all_of(turn.parts, is_blank))
    fail("expected {}, found no text", turn.role == Role::User ? "a question" : "an answer");
  return turn;
}

Json message_from(const char* role, const Json& content) {
  return {{"role", role}, {"content", content}};
}

/// ms-swift's ShareGPT has a question and its answer in one item.
Json listed_messages(const Json& record, const char* key) {
  if (!record[key].is_array() || record[key].empty())
    fail("expected a list of turns in \"{}\", found {}", key, shown_value(&record[key]));
  Json messages = Json::array();
  for (const Json& item : record[key]) {
    if (item.contains("human") && key_among(item, {"from", "role"}) == nullptr) {
      messages.push_back(message_from("user", item["human"]));
      messages.push_back(message_from("assistant", member_or_null(item, "assistant")));
    } else {
      messages.push_back(item);
    }
  }
  return messages;
}

/// TRL computes the loss on the completion only.
Json prompted_messages(const Json& record) {
  Json messages = listed_messages(record, "prompt");
  for (Json& message : messages) {
    if (message.is_object()) message["weight"] = 0;
  }
  const Json& completion = member_or_null(record, "completion");
  if (completion.is_array()) {
    messages.insert(messages.end(), completion.begin(), completion.end());
  } else {
    messages.push_back(message_from("assistant", completion));
  }
  return messages;
}

/// Alpaca's instruction and input, a query or a prompt, with the answer and what went before.
Json paired_messages(const Json& record) {
  Json messages = Json::array();
  const Json& history = member_or_null(record, "history");
  for (const Json& pair : history) {
    if (history == Json(std::string())) break;
    if (!pair.is_array() || pair.size() != 2) {
      fail(R"(expected pairs of a question and an answer in "history", found {})",
           shown_value(&history));
    }
    messages.push_back(message_from("user", pair[0]));
    messages.push_back(message_from("assistant", pair[1]));
  }
  std::string question = text_part(value_under(record, {"instruction", "query", "prompt"})).text;
  const std::string input = text_part(value_under(record, {"input"})).text;
  question += question.empty() || input.empty() ? input : "\n" + input;
  messages.push_back(message_from("user", question));
  const Json* answer = value_under(record, {"output", "response", "completion"});
  messages.push_back(message_from("assistant", answer == nullptr ? Json() : *answer));
  return messages;
}

Json messages_of(const Json& record) {
  if (const char* key = key_among(record, {"conversations", "messages", "conversation"}))
    return listed_messages(record, key);
  if (member_or_null(record, "prompt").is_array()) return prompted_messages(record);
  if (key_among(record, {"instruction", "query", "prompt", "input"}) != nullptr)
    return paired_messages(record);
  fail(R"(expected "conversations", "messages", "instruction", "query" or "prompt", found {})",
       record.contains("text") ? R"(only "text", which `phasor prepare text` reads)" : "none");
}

void check_place(const Turn& turn, const Conversation& before, const Json& message) {
  if (before.empty() || (turn.role != Role::System && turn.role != before.back().role)) return;
  fail("expected {}, found a turn from {}",
       before.back().role == Role::User ? "an answer from gpt" : "a question from human",
       shown_value(value_under(message, {"from", "role"})));
}

}  // namespace

Messages read_messages(const Json& record) {
  refuse_unsupported(record);
  Messages messages;
  Conversation& turns = messages.turns;
  for (const Json& message : messages_of(record)) {
    try {
      Turn turn = turn_of(message, messages.marks);
      check_place(turn, turns, message);
      turns.push_back(std::move(turn));
    } catch (const UserError& error) {
      fail("turn {}: {}", turns.size() + 1, error.what());
    }
  }
  if (turns.back().role != Role::Assistant)
    fail("expected an answer from gpt after turn {}, found none", turns.size());
  const auto teaches = [](const Turn& turn) {
    return turn.role == Role::Assistant && turn.has_loss;
  };
  if (std::ranges::none_of(turns, teaches))
    fail("expected an answer to learn, found only those without loss");
  const Json* system = system_prompt_of(record);
  if (system != nullptr && turns.front().role != Role::System)
    turns.insert(turns.begin(), turn_of(message_from("system", *system), messages.marks));
  return messages;
}

bool has_extended_keys(const Json& record) {
  const Json* turns = value_under(record, {"conversations", "messages"});
  const auto has_more = [](const Json& turn) {
    return weight_key(turn) != nullptr || !unsupported_in(turn).empty();
  };
  return system_prompt_of(record) != nullptr || !unsupported_in(record).empty() ||
         (turns != nullptr && std::ranges::any_of(*turns, has_more));
}

}  // namespace phasor
