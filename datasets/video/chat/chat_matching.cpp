#include <algorithm>

#include "datasets/video/chat/chat_template.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

using Renderings = std::vector<std::optional<std::string>>;

/// The first is a lone question.
std::vector<Conversation> probe_conversations() {
  const auto said = [](Role role, const char* text) { return Turn{role, {TurnPart{text}}}; };
  const Turn system = said(Role::System, "Be brief.");
  const Turn why = said(Role::User, "Why?");
  const Turn so = said(Role::Assistant, "So.");
  const Turn how = said(Role::User, "And {how}, é?\n\nSay <b>\"all\"</b>.");
  const Turn thought = said(Role::Assistant, "<think>\nHm.\n</think>\n\nThus.");
  const Turn loose_thought = said(Role::Assistant, "<think>Hm. </think>Thus.");
  const Turn loose_system = said(Role::System, "\n Be brief. \n");
  const Turn loose_why = said(Role::User, "\n Why? \n");
  const Turn loose_so = said(Role::Assistant, "\n So. \n");
  return {{why},
          {system, why},
          {why, so},
          {why, so, how},
          {system, why, so, how, so, why, so},
          {loose_system, loose_why, loose_so, loose_why, loose_so},
          {why, thought},
          {why, thought, how},
          {why, loose_thought, how, loose_thought},
          {so, why, so}};
}

/// What `rendered` has where `chat` writes the system prompt; empty if it has nothing there.
std::string default_system_prompt(const Chat& chat, Conversation question,
                                  std::string_view rendered) {
  question.insert(question.begin(), Turn{Role::System, {TurnPart{"\x01"}}});
  const std::string written = chat.text(question);
  const size_t before = written.find('\x01');
  if (before == std::string::npos || rendered.size() < written.size() ||
      !rendered.starts_with(written.substr(0, before)) ||
      !rendered.ends_with(written.substr(before + 1)))
    return "";
  return std::string(rendered.substr(before, rendered.size() - written.size() + 1));
}

/// In a template such a name becomes its token, and in a system prompt it would stay text.
bool names_special_token(const Chat& chat, std::string_view text) {
  for (size_t at = text.find('<'); at != std::string_view::npos; at = text.find('<', at + 1)) {
    const std::string_view name = text.substr(at, text.substr(at).find('>') + 1);
    const std::optional<int32_t> id = chat.tokenizer().token_named(name);
    if (id && (chat.format().marks_turns(*id) ||
               std::ranges::count(chat.tokenizer().encode(name), *id) == 0))
      return true;
  }
  return false;
}

struct ChatMismatch {
  /// The probe, and the byte of its text. The later, the nearer the format is.
  std::pair<size_t, size_t> place;
  std::string format;
  std::string written;
};

std::optional<ChatMismatch> first_mismatch(const Chat& chat,
                                           const std::vector<Conversation>& probes,
                                           const Renderings& renderings) {
  for (size_t i = 0; i < probes.size(); ++i) {
    if (!renderings[i]) continue;
    // Llama 2's own template has no place for an opening reply, so there is nothing to agree with.
    if (chat.format().system_within_user && probes[i].front().role == Role::Assistant) continue;
    std::string written = chat.text(probes[i]);
    std::string_view rendered = *renderings[i];
    if (probes[i].back().role == Role::Assistant) {
      // No model reads what follows the token that ends the last reply.
      written.resize(written.size() - chat.format().assistant.after.text().size());
      rendered = rendered.substr(0, written.size());
    }
    if (written == rendered) continue;
    const size_t same = std::ranges::mismatch(written, rendered).in1 - written.begin();
    return ChatMismatch{std::pair(i, same), chat.format().name, std::move(written)};
  }
  return std::nullopt;
}

}  // namespace

ChatOptions match_chat(const ChatRenderer& render,
                       const std::shared_ptr<const Tokenizer>& tokenizer,
                       const std::string& origin) {
  const std::vector<Conversation> probes = probe_conversations();
  const Renderings renderings = render(probes);
  if (!renderings.front()) fail("{}: the chat template declines a lone question", origin);
  const Config config({}, origin);
  std::optional<ChatMismatch> nearest;
  for (const std::string& name : chat_format_names()) {
    if (!make_chat_format(name, *tokenizer).missing_token.empty()) continue;
    ChatOptions options{.format = name};
    const Chat usual(options, tokenizer, config);
    const std::string system = default_system_prompt(usual, probes.front(), *renderings.front());
    if (system != usual.format().system_prompt && !names_special_token(usual, system))
      options.system = system;
    const auto mismatch = first_mismatch(Chat(options, tokenizer, config), probes, renderings);
    if (!mismatch) return options;
    if (!nearest || mismatch->place > nearest->place) nearest = mismatch;
  }
  fail("{}: the chat template writes {:?}, and the nearest format, {}, writes {:?}", origin,
       fmt::format("{:.400}", *renderings[nearest->place.first]), nearest->format,
       fmt::format("{:.400}", nearest->written));
}

}  // namespace phasor
