#include "datasets/text/hellaswag.h"

#include <algorithm>

#include "datasets/io/annotation_stream.h"
#include "platform/core/error.h"
#include "platform/core/input_file.h"
#include "platform/core/json.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kMaxBytes = int64_t{256} << 20;

Question parse_question(std::string_view line, const std::string& where) {
  Json record = parse_json(line, where);
  if (!record.is_object()) fail("{}: expected an object, found {}", where, record.type_name());
  const auto refuse = [&](const char* key, std::string_view expected) {
    fail("{}: expected {} as \"{}\", found {:.80}", where, expected, key,
         record[key].is_null() ? "none" : dump_json(record[key]));
  };
  if (!record["ctx"].is_string() || record["ctx"].get<std::string>().empty())
    refuse("ctx", "a text");
  const Json& endings = record["endings"];
  if (!endings.is_array() || endings.size() < 2 ||
      !std::ranges::all_of(endings, &Json::is_string)) {
    refuse("endings", "a list of two or more texts");
  }
  Question question{record["ctx"], endings.get<std::vector<std::string>>()};
  const Json& given = record["label"];
  const Json label =
      given.is_string() ? Json::parse(given.get<std::string>(), nullptr, false) : given;
  question.right = std::ssize(endings) - 1;
  while (question.right >= 0 && label != question.right) --question.right;
  if (question.right < 0) {
    refuse("label", fmt::format("0 to {} (a test split has no labels)", endings.size() - 1));
  }
  return question;
}

}  // namespace

std::vector<Question> read_questions(const fs::path& path) {
  if (InputFile(path).read_up_to(0, 4) == "PAR1") fail("{}: expected JSON, found Parquet", path);
  std::vector<Question> questions;
  int64_t bytes = 0;
  AnnotationStream stream(path);
  while (const std::optional<AnnotationText> text = stream.next()) {
    bytes += std::ssize(text->json);
    if (bytes > kMaxBytes) fail("{}: holds over {}", path, format_bytes(kMaxBytes));
    questions.push_back(parse_question(text->json, fmt::format("{}:{}", path, text->line)));
  }
  if (questions.empty()) fail("{}: holds no questions", path);
  return questions;
}

}  // namespace phasor
