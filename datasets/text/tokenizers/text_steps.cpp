#include "datasets/text/tokenizers/text_steps.h"

#include "datasets/io/nfc.h"
#include "datasets/text/tokenizers/definition_json.h"
#include "datasets/text/tokenizers/gpt2_words.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

class StepParser {
 public:
  StepParser(bool byte_fallback, std::string_view origin)
      : byte_fallback_(byte_fallback), origin_(origin) {}

  TextSteps parse(const Json& tokenizer) && {
    read_normalizer(member_or_null(tokenizer, "normalizer"));
    read_pre_tokenizer(member_or_null(tokenizer, "pre_tokenizer"));
    if (last_.empty() && !result_.replaces_marks) {
      refuse(byte_fallback_ ? "byte_fallback without a Metaspace or a Replace of spaces"
                            : "BPE without a ByteLevel pre-tokenizer");
    }
    return std::move(result_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const { refuse_tokenizer(origin_, what); }

  void read_normalizer(const Json& step) {
    if (step.is_null()) return;
    const std::string type = step.at("type");
    if (type == "Sequence") {
      for (const Json& inner : step.at("normalizers")) read_normalizer(inner);
    } else if (type == "NFC") {
      result_.nfc = true;
    } else if (byte_fallback_ && type == "Prepend" && step.at("prepend") == kSpaceMark &&
               !result_.prepends) {
      result_.prepends = true;
    } else if (byte_fallback_ && type == "Replace" && step.at("content") == kSpaceMark &&
               step.at("pattern") == Json{{"String", " "}}) {
      result_.replaces_marks = true;
    } else {
      refuse("the normalizer " + type);
    }
  }

  void read_pre_tokenizer(const Json& step) {
    if (step.is_null()) return;
    const std::string type = step.at("type");
    if (!last_.empty()) refuse(fmt::format("the pre-tokenizer {} after {}", type, last_));
    if (type == "Sequence") {
      for (const Json& inner : step.at("pretokenizers")) read_pre_tokenizer(inner);
    } else if (byte_fallback_ != (type == "Metaspace")) {
      refuse(fmt::format("the pre-tokenizer {} {} byte_fallback", type,
                         byte_fallback_ ? "with" : "without"));
    } else if (type == "Metaspace") {
      last_ = type;
      read_metaspace(step);
    } else if (type == "ByteLevel") {
      last_ = type;
      if (step.at("add_prefix_space").get<bool>()) result_.prefix = TextSteps::Prefix::All;
      if (step.value("use_regex", true)) result_.gpt2_words.emplace(gpt2_words::kPattern, origin_);
    } else if (type == "Digits") {
      const bool single = step.at("individual_digits");
      result_.splitters.push_back({Regex(single ? R"(\p{N})" : R"(\p{N}+)", origin_)});
    } else if (type == "Split") {
      read_split(step);
    } else {
      refuse("the pre-tokenizer " + type);
    }
  }

  void read_metaspace(const Json& step) {
    if (step.at("replacement") != kSpaceMark)
      refuse(fmt::format("the Metaspace replacement {:.20}", dump_json(step["replacement"])));
    const std::string scheme =
        step.value("add_prefix_space", true) ? step.value("prepend_scheme", "always") : "never";
    if (scheme == "always") {
      result_.prefix = TextSteps::Prefix::All;
    } else if (scheme == "first") {
      result_.prefix = TextSteps::Prefix::First;
    } else if (scheme != "never") {
      refuse("the prepend_scheme " + scheme);
    }
    result_.cuts_at_every_space = step.value("split", true);
  }

  void read_split(const Json& step) {
    const std::string behavior = step.at("behavior");
    const bool drops_gaps = behavior == "Removed" && has_option(step, "invert");
    if (behavior != "Isolated" && !drops_gaps) refuse("the Split behavior " + behavior);
    const Json& pattern = step.at("pattern");
    const std::string text = pattern.contains("Regex")
                                 ? pattern["Regex"].get<std::string>()
                                 : Regex::escape(pattern.at("String").get<std::string>());
    result_.splitters.push_back({Regex(text, origin_), drops_gaps});
  }

  bool byte_fallback_;
  std::string_view origin_;
  TextSteps result_;
  std::string last_;  // ByteLevel or Metaspace, once it is read
};

}  // namespace

std::string TextSteps::normalized(std::string_view text, bool goes_on) const {
  std::string result = nfc ? to_nfc(text) : std::string(text);
  if (replaces_marks) result = marks_as_spaces(result);
  if (prepends && !goes_on) result.insert(0, " ");
  return result;
}

TextSteps parse_text_steps(const Json& tokenizer, bool byte_fallback, std::string_view origin) {
  return StepParser(byte_fallback, origin).parse(tokenizer);
}

std::string marks_as_spaces(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (size_t at = text.find(kSpaceMark); at != std::string_view::npos;
       at = text.find(kSpaceMark)) {
    result.append(text.substr(0, at)).push_back(' ');
    text.remove_prefix(at + kSpaceMark.size());
  }
  result += text;
  return result;
}

}  // namespace phasor
