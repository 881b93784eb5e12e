#pragma once

#include <functional>

#include "datasets/video/benchmarks/answer_extraction.h"
#include "datasets/video/benchmarks/question_set.h"

namespace phasor {

/// Extracts the chosen option from a reply's text.
using ReplyReader = std::optional<int64_t> (*)(std::string_view reply, const VideoQuestion&);

struct BenchmarkKind {
  std::string name;
  std::string title;
  QuestionSet (*load)(const fs::path&);
  /// Whether the accuracy is the mean of the table "task", or else pooled over questions.
  bool is_mean_of_tasks = false;
  bool has_submission = false;
  /// The authors' own extraction rule, tried before `reader`. They pass what it cannot parse to an
  /// LLM judge.
  ReplyReader authors_rule = nullptr;
  ReplyReader reader = [](std::string_view reply, const VideoQuestion& question) {
    return extract_option(reply, question.options);
  };
};

const std::vector<BenchmarkKind>& benchmark_kinds();

/// Also takes a name as its authors spell it, and refuses an unknown one.
const BenchmarkKind& benchmark_kind(const std::string& name);

QuestionSet load_video_mme(const fs::path& path);
QuestionSet load_mvbench(const fs::path& path);
QuestionSet load_mlvu(const fs::path& path);
QuestionSet load_longvideobench(const fs::path& path);
QuestionSet load_egoschema(const fs::path& path);
QuestionSet load_event_bench(const fs::path& path);
QuestionSet load_vnbench(const fs::path& path);

BenchmarkKind tempcompass_multiple_choice();
BenchmarkKind tempcompass_yes_no();
BenchmarkKind tempcompass_caption_matching();

/// Visits the authors' predictions, or their rated results, with the id of each one's question.
void visit_tempcompass_replies(
    const std::string& text, const fs::path& file,
    const std::function<void(const std::string& id, const std::string& reply)>& visit);

}  // namespace phasor
