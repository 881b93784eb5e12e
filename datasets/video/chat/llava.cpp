#include "datasets/video/chat/llava.h"

#include <algorithm>
#include <array>

#include "datasets/video/chat/messages.h"
#include "datasets/video/chat/record_keys.h"
#include "datasets/video/decode/frames.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr std::string_view kImagePlaceholder = "<image>";
constexpr std::string_view kVideoPlaceholder = "<video>";
constexpr size_t kMostMediaInRecord = 1024;

std::optional<double> seconds_under(const Json& record, Spellings keys) {
  const Json* value = value_under(record, keys);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number()) {
    fail("expected seconds in \"{}\", found {}", *keys.begin(), shown_value(value));
  }
  return value->get<double>();
}

/// `file` is a path, or an object with one.
NamedMedium named_medium(const Json& file, bool is_video, const Json& record) {
  const Json* path = file.is_object() ? value_under(file, {"path", "url"}) : &file;
  NamedMedium medium{path != nullptr && path->is_string() ? path->get<std::string>() : "",
                     is_video};
  if (is_video && file.is_array())
    fail("a list of frames is not supported as a video; name a folder that holds them");
  if (medium.name.empty() || medium.name.find('\0') != std::string::npos ||
      medium.name.starts_with("data:")) {
    fail("expected a path or a list of paths in \"{}\", found {}", is_video ? "video" : "image",
         shown_value(&file));
  }
  constexpr std::string_view kLocal = "file://";
  if (medium.name.starts_with(kLocal)) medium.name.erase(0, kLocal.size());
  if (is_video) {
    medium.start = seconds_under(record, {"start", "start_time"});
    medium.end = seconds_under(record, {"end", "end_time"});
    check_bounds(medium.start, medium.end);
  }
  return medium;
}

std::vector<NamedMedium> media_under(const Json& record, Spellings keys, bool are_videos) {
  const Json* value = value_under(record, keys);
  if (value == nullptr || *value == Json(std::string())) return {};
  std::vector<NamedMedium> media;
  for (const Json& item : value->is_array() ? *value : Json::array({*value}))
    media.push_back(named_medium(item, are_videos, record));
  return media;
}

/// Where the next placeholder starts.
size_t find_placeholder(std::string_view text) {
  for (size_t at = text.find('<'); at != std::string_view::npos; at = text.find('<', at + 1)) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with(kImagePlaceholder) || rest.starts_with(kVideoPlaceholder)) return at;
  }
  return std::string_view::npos;
}

void cut_at_placeholders(Turn& turn, std::vector<MediaPlaceholder>& marks) {
  static_assert(kImagePlaceholder.size() == kVideoPlaceholder.size());
  for (const TurnPart& whole : std::exchange(turn.parts, {})) {
    for (std::string_view rest = whole.text; !rest.empty();) {
      const std::string_view text = rest.substr(0, find_placeholder(rest));
      if (text.empty()) {
        turn.parts.push_back({.medium = std::ssize(marks)});
        marks.push_back({rest.starts_with(kVideoPlaceholder)});
      } else {
        turn.parts.push_back({std::string(text)});
      }
      rest.remove_prefix(text.empty() ? kVideoPlaceholder.size() : text.size());
    }
  }
}

/// Within a question, such words are likely HTML. At either end, a file's name has gone missing.
void refuse_stray_placeholders(const Turn& turn) {
  for (const std::string_view mark : {kImagePlaceholder, kVideoPlaceholder}) {
    if (trim(turn.parts.front().text).starts_with(mark) ||
        trim(turn.parts.back().text).ends_with(mark))
      fail(R"(expected an "image" or a "video" for the placeholder {}, found neither)", mark);
  }
}

/// Places media in the user's turns, or in the assistant's if it speaks alone: at typed parts, or
/// else at placeholders, or else before the first of these turns.
void mark_media(Messages& messages, size_t images, size_t videos) {
  auto& [turns, marks] = messages;
  const bool asks = std::ranges::count(turns, Role::User, &Turn::role) > 0;
  const Role shows = asks ? Role::User : Role::Assistant;
  const bool is_typed = !marks.empty();
  for (Turn& turn : turns) {
    if (turn.role != shows) {
      if (std::ranges::any_of(turn.parts, [](const TurnPart& part) { return part.medium >= 0; }))
        fail("images and videos in an answer or a system prompt are not supported");
    } else if (!is_typed) {
      images + videos == 0 ? refuse_stray_placeholders(turn) : cut_at_placeholders(turn, marks);
    }
  }
  if (!marks.empty()) return;
  std::vector<TurnPart>& first = std::ranges::find(turns, shows, &Turn::role)->parts;
  for (int64_t i = 0; std::cmp_less(i, images + videos); ++i) {
    first.insert(first.begin() + i, TurnPart{.medium = i});
    marks.push_back({std::cmp_greater_equal(i, images)});
  }
}

std::vector<NamedMedium> place_media(const Json& record, Messages& messages) {
  const std::array listed{media_under(record, {"image", "images"}, false),
                          media_under(record, {"video", "videos"}, true)};
  const auto& [images, videos] = listed;
  const size_t count = std::max(images.size() + videos.size(), messages.marks.size());
  if (count > kMostMediaInRecord) {
    fail("expected at most {} images and videos, found {}", kMostMediaInRecord, count);
  }
  mark_media(messages, images.size(), videos.size());
  // With files of one kind, the two placeholders mean the same.
  const bool has_both = !images.empty() && !videos.empty();
  std::array<size_t, 2> used{};
  std::vector<NamedMedium> media;
  for (const MediaPlaceholder& mark : messages.marks) {
    if (!mark.file.is_null()) {
      media.push_back(named_medium(mark.file, mark.is_video, record));
      continue;
    }
    const size_t kind = (has_both ? mark.is_video : images.empty()) ? 1 : 0;
    if (used[kind] < listed[kind].size()) media.push_back(listed[kind][used[kind]]);
    ++used[kind];
  }
  for (size_t kind = 0; kind < listed.size(); ++kind) {
    const size_t files = listed[kind].size();
    if (used[kind] == files) continue;
    fail("expected {} placeholder{} {} in the turns from human, one for each file, found {}", files,
         files == 1 ? "" : "s",
         has_both ? (kind == 0 ? kImagePlaceholder : kVideoPlaceholder) : "<image> or <video>",
         used[kind]);
  }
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
    record.has_extended_keys = has_extended_keys(object);
    Messages messages = read_messages(object);
    record.media = place_media(object, messages);
    record.turns = std::move(messages.turns);
  } catch (const UserError& error) {
    return {.id = std::move(record.id),
            .problem = error.what(),
            .has_extended_keys = record.has_extended_keys};
  }
  return record;
}

}  // namespace phasor
