// TempCompass (Liu et al. 2024), as in llyx97/TempCompass or lmms-lab/TempCompass.

#include "datasets/video/benchmarks/answer_extraction.h"
#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/option_letters.h"
#include "datasets/video/benchmarks/registry.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr std::string_view kMultipleChoice = "multi-choice";
constexpr std::string_view kYesNo = "yes_no";
constexpr std::string_view kCaptionMatching = "caption_matching";

struct TempcompassRecord {
  Annotation record;
  std::string video;
  std::string aspect;
  int64_t number = 0;  ///< Within the video and the aspect.

  std::string id(std::string_view format) const {
    return fmt::format("{}/{}/{}/{}", format, video, aspect, number);
  }
};

std::vector<TempcompassRecord> nested_records(const Json& videos, const fs::path& file) {
  const auto expect = [&](bool holds) {
    if (!holds) fail("{}: expected videos, each with aspects, each with a list of questions", file);
  };
  std::vector<TempcompassRecord> records;
  expect(videos.is_object());
  for (const auto& [video, aspects] : videos.items()) {
    expect(aspects.is_object());
    for (const auto& [aspect, list] : aspects.items()) {
      expect(list.is_array());
      int64_t number = 0;
      for (const Json& fields : list) {
        const std::string where = fmt::format("{}: record {} of {:.80} in {:.80}", file, ++number,
                                              dump_json(aspect), dump_json(video));
        records.push_back({Annotation(fields, where), video, aspect, number});
      }
    }
  }
  return records;
}

std::vector<TempcompassRecord> tempcompass_records(const Download& download) {
  const fs::path& file = download.files().front();
  if (!is_parquet_file(file))
    return nested_records(parse_json(read_annotation_text(file), file.string()), file);
  std::vector<TempcompassRecord> records;
  std::map<std::pair<std::string, std::string>, int64_t> counts;
  for (const Annotation& record : download.records()) {
    const std::string video = record.text("video_id");
    const std::string aspect = record.text("dim");
    records.push_back({record, video, aspect, ++counts[{video, aspect}]});
  }
  return records;
}

/// No file says which format it holds, but each answer shows it.
std::string_view format_of_answer(const std::string& answer) {
  if (option_by_text(answer, {"yes", "no"})) return kYesNo;
  return answer.substr(1, 1) == "." || answer.size() == 1 ? kMultipleChoice : kCaptionMatching;
}

struct Caption {
  std::string line;
  std::string label;  ///< `Option 1`, `Sentence A` or `Caption A`.
  std::string text;
};

std::vector<Caption> captions_in(const std::string& question) {
  std::vector<Caption> captions;
  const std::vector<std::string> lines = split(question, '\n');
  for (size_t index = 1; index < lines.size(); ++index) {
    const std::string line(trim(lines[index]));
    const size_t colon = line.find(": ");
    if (colon != std::string::npos && colon > 0 && captions.size() < 26)
      captions.push_back({line, line.substr(0, colon), line.substr(colon + 2)});
  }
  return captions;
}

QuestionSet load_tempcompass(const fs::path& path, std::string_view format) {
  const Download download(
      path, {fmt::format("questions/{}.json", format), fmt::format("{}/test*.parquet", format)});
  QuestionSet set;
  for (const TempcompassRecord& one : tempcompass_records(download)) {
    const std::string text = one.record.text("question");
    const std::string answer = one.record.text("answer");
    if (format_of_answer(answer) != format) {
      fail(
          "{}: expected a question of the format {}, found the answer {:.80}; the formats are the "
          "benchmarks tempcompass, tempcompass_yes_no and tempcompass_caption_matching",
          one.record.where(), format, dump_json(answer));
    }
    VideoQuestion question{
        .id = one.id(format),
        .clip = Clip{download.locate({"videos", ""}, {one.video + ".mp4"})},
        .prompt = text + (format == kYesNo ? "\nPlease answer yes or no:"
                                           : "\nPlease directly give the best option:"),
        .bare_prompt = text,
        .tasks = {{"aspect", one.aspect}}};
    std::optional<int64_t> right;
    if (format == kYesNo) {
      question.options = {"yes", "no"};
      right = option_by_text(answer, question.options);
    } else if (format == kMultipleChoice) {
      SplitQuestion parts = split_question(text);
      question.bare_prompt = std::move(parts.question);
      question.options = std::move(parts.options);
      right = option_by_letter(answer, question.options);
    } else {
      question.bare_prompt = trim(split(text, '\n').front());
      for (const Caption& caption : captions_in(text)) {
        if (caption.line == trim(answer)) right = std::ssize(question.options);
        question.options.push_back(caption.text);
      }
    }
    if (question.options.size() < 2)
      one.record.refuse("question", "lines of options after a question");
    set.add(one.record, question, right, "answer");
  }
  return set;
}

std::optional<int64_t> letter_rule(std::string_view reply, const VideoQuestion& /*question*/) {
  const std::string text = without_end_marks(reply);
  const bool matches = !text.empty() && text[0] >= 'A' && text[0] <= 'D' &&
                       (text.size() == 1 || text[1] == '.' || text[1] == ')');
  return matches ? std::optional<int64_t>(text[0] - 'A') : std::nullopt;
}

std::optional<int64_t> yes_no_rule(std::string_view reply, const VideoQuestion& /*question*/) {
  const std::string text = to_lower(without_end_marks(reply));
  if (text.starts_with("yes")) return 0;
  return text.starts_with("no") ? std::optional<int64_t>(1) : std::nullopt;
}

std::optional<int64_t> caption_rule(std::string_view reply, const VideoQuestion& question) {
  const std::string text = without_end_marks(reply);
  std::string undotted = text;
  std::erase(undotted, '.');
  const size_t bracket = text.find(") ");
  int64_t index = 0;
  for (const auto& [line, label, caption] : captions_in(question.prompt)) {
    if (text == line || text == caption || undotted == label ||
        undotted == label.substr(label.rfind(' ') + 1) ||
        (bracket != std::string::npos && text.substr(bracket + 2) == caption)) {
      return index;
    }
    ++index;
  }
  return std::nullopt;
}

/// Gives the captions letters in place of their labels, as other benchmarks' options have.
std::optional<int64_t> judge_caption(std::string_view reply, const VideoQuestion& question) {
  std::string text(reply);
  char letter = 'A';
  for (const Caption& caption : captions_in(question.prompt)) {
    const std::string label = to_lower(caption.label);
    const std::string lower = to_lower(text);
    std::string lettered;
    size_t from = 0;
    for (size_t at = lower.find(label); at != std::string::npos; at = lower.find(label, from)) {
      lettered += fmt::format("{}({})", text.substr(from, at - from), letter);
      from = at + label.size();
    }
    text = lettered + text.substr(from);
    ++letter;
  }
  return extract_option(text, question.options);
}

}  // namespace

BenchmarkKind tempcompass_multiple_choice() {
  return {.name = "tempcompass",
          .title = "TempCompass",
          .load = [](const fs::path& path) { return load_tempcompass(path, kMultipleChoice); },
          .authors_rule = letter_rule};
}

BenchmarkKind tempcompass_yes_no() {
  return {.name = "tempcompass_yes_no",
          .title = "TempCompass yes/no",
          .load = [](const fs::path& path) { return load_tempcompass(path, kYesNo); },
          .authors_rule = yes_no_rule,
          .reader =
              [](std::string_view reply, const VideoQuestion& question) {
                return extract_unlettered_option(reply, question.options);
              }};
}

BenchmarkKind tempcompass_caption_matching() {
  return {.name = "tempcompass_caption_matching",
          .title = "TempCompass captions",
          .load = [](const fs::path& path) { return load_tempcompass(path, kCaptionMatching); },
          .authors_rule = caption_rule,
          .reader = judge_caption};
}

void visit_tempcompass_replies(
    const std::string& text, const fs::path& file,
    const std::function<void(const std::string& id, const std::string& reply)>& visit) {
  for (const TempcompassRecord& one : nested_records(parse_json(text, file.string()), file)) {
    const Annotation& record = one.record;
    const char* key = record.holds("video-llm-prediction") ? "video-llm-prediction"
                      : record.holds("response") && !record.holds("prediction") ? "response"
                                                                                : "prediction";
    const std::string answer = record.text(record.has("gt-answer") ? "gt-answer" : "answer");
    visit(one.id(format_of_answer(answer)), record.text_or_blank(key));
  }
}

}  // namespace phasor
