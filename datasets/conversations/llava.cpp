#include "datasets/conversations/llava.h"

#include <algorithm>
#include <initializer_list>

#include "datasets/video/frames.h"
#include "platform/core/error.h"
#include "platform/core/json.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr std::string_view kImageMark = "<image>";
constexpr std::string_view kVideoMark = "<video>";
constexpr size_t kMostMediaInRecord = 1024;

using Spellings = std::initializer_list<const char*>;

/// The value of the first of `keys` that is there. Tables fill the gaps in their columns with null.
const Json* value_under(const Json& object, Spellings keys) {
  for (const char* key : keys) {
    const auto entry = object.find(key);
    if (entry != object.end() && !entry->is_null()) return &*entry;
  }
  return nullptr;
}

std::string shown_value(const Json* value) {
  return value == nullptr ? "none" : fmt::format("{:.60}", dump_json(*value));
}

std::string label_under(const Json& record, Spellings keys) {
  const Json* value = value_under(record, keys);
  if (value == nullptr) return "";
  return value->is_string() ? value->get<std::string>() : dump_json(*value);
}

std::optional<double> seconds_under(const Json& record, Spellings keys) {
  const Json* value = value_under(record, keys);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number()) {
    fail("expected seconds in \"{}\", found {}", *keys.begin(), shown_value(value));
  }
  return value->get<double>();
}

std::vector<NamedMedium> media_under(const Json& record, Spellings keys, bool are_videos) {
  const Json* value = value_under(record, keys);
  if (value == nullptr || *value == Json(std::string())) return {};
  std::vector<NamedMedium> media;
  for (const Json& item : value->is_array() ? *value : Json::array({*value})) {
    NamedMedium medium{item.is_string() ? item.get<std::string>() : "", are_videos};
    if (medium.name.empty() || medium.name.find('\0') != std::string::npos) {
      fail("expected a path or a list of paths in \"{}\", found {}", *keys.begin(),
           shown_value(value));
    }
    if (are_videos) {
      medium.start = seconds_under(record, {"start", "start_time"});
      medium.end = seconds_under(record, {"end", "end_time"});
      check_bounds(medium.start, medium.end);
    }
    media.push_back(std::move(medium));
  }
  return media;
}

Turn plain_turn(const Json& turn, size_t number) {
  const Json* from = value_under(turn, {"from", "role"});
  const std::string name = to_lower(trim(label_under(turn, {"from", "role"})));
  Role role = Role::System;
  if (name == "human" || name == "user") {
    role = Role::User;
  } else if (name == "gpt" || name == "assistant") {
    role = Role::Assistant;
  } else if (name != "system") {
    fail(R"(turn {}: expected human, gpt or system in "from", found {})", number,
         shown_value(from));
  }
  const Json* value = value_under(turn, {"value", "content"});
  // The answer to "How many?" is often saved as a number.
  if (value != nullptr && !value->is_string() && !value->is_number()) {
    fail(R"(turn {}: expected text in "value", found {})", number, shown_value(value));
  }
  std::string text = label_under(turn, {"value", "content"});
  if (role != Role::System && trim(text).empty()) {
    fail("turn {}: expected {}, found no text", number,
         role == Role::User ? "a question" : "an answer");
  }
  return {role, {{std::move(text)}}};
}

/// Each turn has one part, with the placeholders still in its text.
Conversation plain_turns(const Json& record) {
  const Json* list = value_under(record, {"conversations", "messages"});
  if (list == nullptr || !list->is_array() || list->empty()) {
    fail(R"(expected a list of turns in "conversations", found {})", shown_value(list));
  }
  Conversation turns;
  Role due = Role::User;
  for (const Json& item : *list) {
    turns.push_back(plain_turn(item, turns.size() + 1));
    if (turns.size() == 1 && turns.back().role == Role::System) continue;
    if (turns.back().role != due) {
      fail("turn {}: expected {}, found a turn from {}", turns.size(),
           due == Role::User ? "a question from human" : "an answer from gpt",
           shown_value(value_under(item, {"from", "role"})));
    }
    due = due == Role::User ? Role::Assistant : Role::User;
  }
  if (turns.back().role != Role::Assistant) {
    fail("expected an answer from gpt after turn {}, found none", turns.size());
  }
  return turns;
}

/// Where the next placeholder starts.
size_t find_mark(std::string_view text) {
  for (size_t at = text.find('<'); at != std::string_view::npos; at = text.find('<', at + 1)) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with(kImageMark) || rest.starts_with(kVideoMark)) return at;
  }
  return std::string_view::npos;
}

/// Cuts the user's turns at their placeholders. Returns for each whether it is <video>.
std::vector<bool> cut_at_marks(Conversation& turns) {
  static_assert(kImageMark.size() == kVideoMark.size());
  std::vector<bool> marks;
  for (Turn& turn : turns) {
    if (turn.role != Role::User) continue;
    const std::string whole = std::move(turn.parts.front().text);
    turn.parts.clear();
    for (std::string_view rest = whole; !rest.empty();) {
      const std::string_view text = rest.substr(0, find_mark(rest));
      if (text.empty()) {
        turn.parts.push_back({.medium = std::ssize(marks)});
        marks.push_back(rest.starts_with(kVideoMark));
      } else {
        turn.parts.push_back({std::string(text)});
      }
      rest.remove_prefix(text.empty() ? kVideoMark.size() : text.size());
    }
  }
  return marks;
}

/// Within a question, such words are likely HTML. At either end, a file's name has gone missing.
void refuse_stray_marks(const Conversation& turns) {
  for (const Turn& turn : turns) {
    const std::string_view text = trim(turn.parts.front().text);
    for (const std::string_view mark : {kImageMark, kVideoMark}) {
      if (turn.role != Role::User || !(text.starts_with(mark) || text.ends_with(mark))) continue;
      fail(R"(expected an "image" or a "video" for the placeholder {}, found neither)", mark);
    }
  }
}

void require_marks(int64_t expected, int64_t found, std::string_view marks) {
  if (expected == found) return;
  fail("expected {} placeholder{} {} in the turns from human, one for each file, found {}",
       expected, expected == 1 ? "" : "s", marks, found);
}

std::vector<NamedMedium> place_media(const Json& record, Conversation& turns) {
  const std::vector<NamedMedium> images = media_under(record, {"image", "images"}, false);
  const std::vector<NamedMedium> videos = media_under(record, {"video", "videos"}, true);
  const size_t count = images.size() + videos.size();
  if (count == 0) {
    refuse_stray_marks(turns);
    return {};
  }
  if (count > kMostMediaInRecord) {
    fail("expected at most {} images and videos, found {}", kMostMediaInRecord, count);
  }
  const std::vector<bool> marks = cut_at_marks(turns);
  if (images.empty() || videos.empty()) {
    const std::vector<NamedMedium>& all = images.empty() ? videos : images;
    require_marks(std::ssize(all), std::ssize(marks), "<image> or <video>");
    return all;
  }
  require_marks(std::ssize(images), std::ranges::count(marks, false), kImageMark);
  require_marks(std::ssize(videos), std::ranges::count(marks, true), kVideoMark);
  std::vector<NamedMedium> media;
  media.reserve(marks.size());
  size_t image = 0;
  size_t video = 0;
  for (const bool is_video : marks) media.push_back(is_video ? videos[video++] : images[image++]);
  return media;
}

}  // namespace

LlavaRecord parse_llava_record(std::string_view json) {
  LlavaRecord record;
  try {
    const Json object = parse_json(json, "its text");
    if (!object.is_object()) fail("expected an object, found {}", shown_value(&object));
    record.id = label_under(object, {"id"});
    record.kind = label_under(object, {"kind", "data_source"});
    record.turns = plain_turns(object);
    record.media = place_media(object, record.turns);
  } catch (const UserError& error) {
    return {.id = std::move(record.id), .problem = error.what()};
  }
  return record;
}

}  // namespace phasor
