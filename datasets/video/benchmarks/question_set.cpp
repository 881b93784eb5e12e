#include "datasets/video/benchmarks/question_set.h"

#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {

void QuestionSet::add(const Annotation& record, VideoQuestion question) {
  if (!ids.insert(question.id).second)
    fail("{}: an earlier record is question {:.80} too", record.where(), dump_json(question.id));
  if (question.item.empty()) question.item = question.id;
  questions.push_back(std::move(question));
}

void QuestionSet::add(const Annotation& record, VideoQuestion question,
                      std::optional<int64_t> answer, const std::string& key) {
  if (!answer && left_out.insert(question.item.empty() ? question.id : question.item).second) {
    complaints.push_back(fmt::format(
        "{}, on {:.200}: the answer {:.80} is not among the options", record.where(),
        dump_json(question.clip.path.filename().string()), dump_json(record.field(key))));
  }
  question.answer = answer;
  add(record, std::move(question));
}

std::map<std::string, std::string> tasks_in(const Annotation& record,
                                            const std::vector<std::string>& keys) {
  std::map<std::string, std::string> tasks;
  for (const std::string& key : keys) {
    if (record.has(key)) tasks[key] = record.text_or_blank(key);
  }
  return tasks;
}

void expect_tasks(const QuestionSet& set, const fs::path& path, size_t whole) {
  std::set<std::string> tasks;
  for (const VideoQuestion& question : set.questions) tasks.insert(question.tasks.at("task"));
  if (!tasks.empty() && tasks.size() < whole) {
    log::warn("{} has {} of the benchmark's {} tasks, so the score is not that of the whole", path,
              tasks.size(), whole);
  }
}

}  // namespace phasor
