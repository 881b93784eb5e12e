#include "datasets/video/chat/chat.h"

#include <algorithm>
#include <array>
#include <utility>

#include "platform/core/error.h"

namespace phasor {
namespace {

using TurnParts = std::vector<TurnPart>;

/// What Python's `strip` drops, as chat templates call it.
constexpr auto kWhiteSpace = std::to_array<std::string_view>(
    {" ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",
     "\x1e",   "\x1f",   "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002",
     "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
     "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"});

/// The length of the white space character for which `stands_there`; 0 if there is none.
template <class Test>
size_t white_space_length(const Test& stands_there) {
  for (const std::string_view space : kWhiteSpace) {
    if (stands_there(space)) return space.size();
  }
  return 0;
}

std::string strip_start(std::string_view text) {
  const auto starts = [&](std::string_view space) { return text.starts_with(space); };
  while (const size_t length = white_space_length(starts)) text.remove_prefix(length);
  return std::string(text);
}

std::string strip_end(std::string_view text) {
  const auto ends = [&](std::string_view space) { return text.ends_with(space); };
  while (const size_t length = white_space_length(ends)) text.remove_suffix(length);
  return std::string(text);
}

/// Text and media in turn, with text, perhaps empty, at both ends.
TurnParts alternating(const TurnParts& parts, std::string opening = "") {
  TurnParts joined{TurnPart{std::move(opening)}};
  for (const TurnPart& part : parts) {
    if (part.medium < 0) {
      joined.back().text += part.text;
    } else {
      joined.push_back({.medium = part.medium});
      joined.emplace_back();
    }
  }
  return joined;
}

std::string_view without_leading_newlines(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of('\n'), text.size()));
}

/// Cuts a reply's <think> block out of it as Qwen3's template does, and returns what it held.
std::string take_thoughts(std::string& reply) {
  constexpr std::string_view kOpening = "<think>";
  constexpr std::string_view kClosing = "</think>";
  const size_t end = reply.find(kClosing);
  if (end == std::string::npos) return "";
  std::string thoughts = reply.substr(0, end);
  thoughts.erase(thoughts.find_last_not_of('\n') + 1);
  if (const size_t at = thoughts.rfind(kOpening); at != std::string::npos)
    thoughts.erase(0, at + kOpening.size());
  reply = without_leading_newlines(reply.substr(reply.rfind(kClosing) + kClosing.size()));
  return std::string(without_leading_newlines(thoughts));
}

/// Tokenizes a conversation as it is written. Text gathers until a token or the edge of a reply, so
/// merges act as on the whole text, but never join tokens with loss to tokens without.
class Transcript {
 public:
  Transcript(const ChatFormat& format, const Tokenizer& tokenizer, std::span<const Turn> turns)
      : format_(&format), tokenizer_(&tokenizer) {
    write(format.start);
    if (!turns.empty() && turns.front().role == Role::System) {
      add_system(turns.front().parts);
      turns = turns.subspan(1);
    } else if (!format.system_prompt.empty() || format.always_system) {
      add_system({TurnPart{format.system_prompt}});
    }
    // Where the user's turn holds the start of the text, an opening reply follows an empty one.
    if (format.system_within_user && !turns.empty() && turns.front().role == Role::Assistant)
      add_user({});
    for (const Turn& turn : turns) {
      const bool is_last = &turn == &turns.back();
      if (turn.role == Role::System)
        fail("expected the system to speak only first in a conversation");
      if (turn.role == Role::Assistant) {
        add_reply(turn, is_last && turns.size() > 1);
        continue;
      }
      add_user(turn.parts);
      if (!is_last) continue;
      write(format.assistant.before);
      write(format.last_opening);
    }
    flush();
  }

  ChatTokens tokens() && { return std::move(tokens_); }
  std::string text() && { return std::move(written_); }

 private:
  void add_system(const TurnParts& parts) {
    if (format_->only_media) return;
    if (format_->system_within_user) {
      held_system_ =
          format_->system.before.text() + alternating(parts)[0].text + format_->system.after.text();
    } else {
      write(format_->system, alternating(parts));
    }
  }

  void add_user(const TurnParts& parts) {
    TurnParts shown = alternating(parts, std::exchange(held_system_, ""));
    if (format_->only_media) {
      for (TurnPart& part : shown) part.text.clear();
    }
    write(format_->user, std::move(shown));
  }

  void add_reply(const Turn& turn, bool answers_last_question) {
    write(format_->assistant.before);
    TurnParts words = alternating(turn.parts);
    std::string thoughts;
    if (!format_->last_opening.pieces.empty()) {
      if (format_->reads_thoughts) thoughts = take_thoughts(words[0].text);
      if (answers_last_question) words[0].text.erase(0, words[0].text.find_first_not_of('\n'));
    }
    if (answers_last_question && thoughts.empty()) write(format_->last_opening);
    supervise(turn.has_loss);
    if (answers_last_question && !thoughts.empty()) {
      Markup block = format_->last_opening;
      block.pieces[1].text = "\n" + thoughts + "\n";
      write(block);
    }
    write(format_->reply, std::move(words));
    supervise(false);
    write(format_->assistant.after);
  }

  void write(const ChatFormat::Frame& frame, TurnParts parts) {
    if (format_->trims) {
      parts.front().text = strip_start(parts.front().text);
      parts.back().text = strip_end(parts.back().text);
    }
    write(frame.before);
    for (const TurnPart& part : parts) {
      if (part.medium >= 0) add_token(static_cast<int32_t>(-1 - part.medium));
      text_ += part.text;
    }
    write(frame.after);
  }

  void write(const Markup& markup) {
    for (const auto& [text, token] : markup.pieces) {
      if (token >= 0) {
        add_token(token);
        written_ += text;
      } else {
        text_ += text;
      }
    }
  }

  void add_token(int32_t id) {
    flush();
    append(id);
    place_ = TextPlace::AfterToken;
  }

  void supervise(bool on) {
    flush();
    supervised_ = on;
  }

  void flush() {
    if (text_.empty()) return;
    for (const int32_t id : tokenizer_->encode_at(place_, text_)) {
      if (format_->marks_turns(id)) {
        spell_out(id);
      } else {
        append(id);
      }
    }
    written_ += text_;
    text_.clear();
    place_ = TextPlace::AfterText;
  }

  /// Some tokenizers do not mark their turn delimiters as special, and so find them in ordinary
  /// text. This encodes such a token as plain text instead.
  void spell_out(int32_t mark) {
    const std::string name = tokenizer_->decode({&mark, 1});
    const size_t cut = name.starts_with('<') ? 1 : 0;
    for (const std::string& half : {name.substr(0, cut), name.substr(cut)}) {
      for (const int32_t id : tokenizer_->encode_at(TextPlace::AfterText, half)) append(id);
    }
  }

  void append(int32_t id) {
    tokens_.ids.push_back(id);
    tokens_.supervised.push_back(supervised_ && id >= 0 ? 1 : 0);
  }

  const ChatFormat* format_;
  const Tokenizer* tokenizer_;
  ChatTokens tokens_;
  std::string written_;
  std::string held_system_;
  std::string text_;
  TextPlace place_ = TextPlace::Start;
  bool supervised_ = false;
};

}  // namespace

void ChatOptions::declare(Keys& keys) {
  keys.add("chat.format", format, "Chat template that turns a conversation into tokens")
      .one_of(chat_format_names());
  keys.add("chat.system", system,
           "System prompt, replacing the template's default; empty for none");
}

Chat::Chat(const ChatOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
           const Config& config)
    : tokenizer_(std::move(tokenizer)), format_(make_chat_format(options.format, *tokenizer_)) {
  if (!format_.missing_token.empty()) {
    config.refuse(
        "chat.format",
        fmt::format("needs the token {}, which the tokenizer lacks; \"simple\" serves any",
                    format_.missing_token));
  }
  format_.reads_thoughts = options.reads_thoughts;
  if (options.system) format_.system_prompt = *options.system;
}

ChatTokens Chat::encode(const Conversation& conversation) const {
  return Transcript(format_, *tokenizer_, conversation).tokens();
}

std::string Chat::text(const Conversation& conversation) const {
  return Transcript(format_, *tokenizer_, conversation).text();
}

bool Chat::ends_reply(int32_t id) const {
  return id == end_of_reply() || tokenizer_->ends_text(id);
}

std::string Chat::reply_text(std::span<const int32_t> ids) const {
  const auto end = std::ranges::find_if(ids, [&](int32_t id) { return ends_reply(id); });
  return strip_end(strip_start(tokenizer_->decode({ids.begin(), end})));
}

}  // namespace phasor
