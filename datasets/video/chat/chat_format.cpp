#include "datasets/video/chat/chat_format.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "platform/core/text.h"

namespace phasor {
namespace {

/// Reads the markup of one format for one tokenizer.
class FormatWriter {
 public:
  FormatWriter(ChatFormat& format, const Tokenizer& tokenizer)
      : format_(&format), tokenizer_(&tokenizer) {}

  void simple() {
    plain();
    format_->only_media = false;
    format_->system = format_->user = frame("", "\n");
  }

  /// LLaVA's first stage (Liu et al. 2023, arXiv 2304.08485).
  void plain() {
    format_->start = token_or_end_of_text(kBeginOfText);
    format_->reply.after = token_or_end_of_text("</s>");
    format_->trims = format_->only_media = true;
  }

  void vicuna() {
    format_->system_prompt =
        "A chat between a curious user and an artificial intelligence assistant. The assistant "
        "gives helpful, detailed, and polite answers to the user's questions.";
    // Vicuna's text is tokenized before <s> is put in front, so it gets the space of a text's
    // start.
    const bool spaced =
        tokenizer_->encode_at(TextPlace::AfterToken, "A") == tokenizer_->encode("A");
    format_->start = markup(spaced ? "{<s>}" : "{<s>} ");
    format_->system = frame("", " ");
    format_->user = frame("USER: ", " ");
    format_->assistant = frame("ASSISTANT:", "");
    format_->reply = frame(" ", "{</s>}");
  }

  void llama2() {
    format_->system = frame("<<SYS>>\n", "\n<</SYS>>\n\n");
    format_->user = frame("{<s>}[INST] ", " [/INST]");
    format_->reply = frame(" ", " {</s>}");
    format_->trims = format_->system_within_user = true;
  }

  void llama3() {
    const auto header = [](const std::string& role) {
      return "{<|start_header_id|>}" + role + "{<|end_header_id|>}\n\n";
    };
    format_->start = markup("{<|begin_of_text|>}");
    format_->system = frame(header("system"), "{<|eot_id|>}");
    format_->user = frame(header("user"), "{<|eot_id|>}");
    format_->assistant = frame(header("assistant"), "");
    format_->reply = frame("", "{<|eot_id|>}");
    format_->trims = true;
  }

  void llama3_1() {
    llama3();
    format_->system.before.pieces.push_back(
        {"Cutting Knowledge Date: December 2023\nToday Date: " + std::string(kChatDate) + "\n\n"});
    format_->always_system = true;
  }

  void chatml() {
    format_->system = frame("{<|im_start|>}system\n", "{<|im_end|>}\n");
    format_->user = frame("{<|im_start|>}user\n", "{<|im_end|>}\n");
    format_->assistant = frame("{<|im_start|>}assistant\n", "\n");
    format_->reply = frame("", "{<|im_end|>}");
  }

  void qwen3() {
    chatml();
    format_->last_opening = markup("{<think>}\n\n{</think>}\n\n");
  }

 private:
  /// A token's name stands in braces.
  Markup markup(std::string_view text) {
    Markup result;
    for (std::string& part : split(text, '{')) {
      if (const size_t end = part.find('}'); end != std::string::npos) {
        const std::string name = part.substr(0, end);
        const std::optional<int32_t> id = tokenizer_->token_named(name);
        if (!id && format_->missing_token.empty()) format_->missing_token = name;
        result.pieces.push_back({name, id.value_or(-1)});
        part.erase(0, end + 1);
      }
      if (!part.empty()) result.pieces.push_back({part});
    }
    return result;
  }

  ChatFormat::Frame frame(std::string_view before, std::string_view after) {
    return {markup(before), markup(after)};
  }

  Markup token_or_end_of_text(std::string_view name) const {
    const int32_t id = tokenizer_->token_named(name).value_or(tokenizer_->end_of_text());
    return {.pieces = {Markup::Piece{tokenizer_->decode({&id, 1}), id}}};
  }

  ChatFormat* format_;
  const Tokenizer* tokenizer_;
};

struct NamedFormat {
  std::string_view name;
  void (FormatWriter::*write)();
};

constexpr std::array<NamedFormat, 8> kChatFormats{{{"simple", &FormatWriter::simple},
                                                   {"plain", &FormatWriter::plain},
                                                   {"vicuna", &FormatWriter::vicuna},
                                                   {"llama2", &FormatWriter::llama2},
                                                   {"llama3", &FormatWriter::llama3},
                                                   {"llama3.1", &FormatWriter::llama3_1},
                                                   {"chatml", &FormatWriter::chatml},
                                                   {"qwen3", &FormatWriter::qwen3}}};

}  // namespace

std::string Markup::text() const {
  std::string joined;
  for (const Piece& piece : pieces) joined += piece.text;
  return joined;
}

bool ChatFormat::marks_turns(int32_t token) const {
  const auto in = [&](const Markup& markup) {
    return std::ranges::count(markup.pieces, token, &Markup::Piece::token) > 0;
  };
  const auto in_frame = [&](const Frame* frame) { return in(frame->before) || in(frame->after); };
  return in(start) || std::ranges::any_of(std::array{&system, &user, &assistant, &reply}, in_frame);
}

std::vector<std::string> chat_format_names() {
  std::vector<std::string> names;
  names.reserve(kChatFormats.size());
  for (const NamedFormat& format : kChatFormats) names.emplace_back(format.name);
  return names;
}

ChatFormat make_chat_format(std::string_view name, const Tokenizer& tokenizer) {
  for (const auto& [candidate, write] : kChatFormats) {
    if (candidate != name) continue;
    ChatFormat format{.name = std::string(name)};
    FormatWriter writer(format, tokenizer);
    (writer.*write)();
    return format;
  }
  throw std::invalid_argument("there is no chat format " + std::string(name));
}

}  // namespace phasor
