#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/video/decode/clip.h"
#include "platform/core/json.h"

namespace phasor {

struct VideoQuestion {
  /// Unique in the benchmark, and stable. Each rotation of the options is a question of its own.
  std::string id;
  Clip clip;
  /// All that follows the video, for a generated reply: question, lettered options, instruction.
  std::string prompt;
  /// The question without options, for option likelihood.
  std::string bare_prompt;
  /// Bare texts; for yes_no, yes and no.
  std::vector<std::string> options;
  /// The right option, where that is public.
  std::optional<int64_t> answer;
  /// Questions with one item count once, and only if all are right. Unless rotated, the id.
  std::string item;
  /// The row that the question counts for, in each table of tasks.
  std::map<std::string, std::string> tasks;
};

/// Generated text, or the likeliest option.
struct Reply {
  std::string text;
  std::optional<int64_t> option;

  bool operator==(const Reply&) const = default;
};

/// By question id.
using Replies = std::map<std::string, Reply>;

struct BenchmarkKind;
struct QuestionSet;

/// The questions of one benchmark, and its rule for scoring replies. Thread-safe.
class VideoBenchmark {
 public:
  VideoBenchmark(const BenchmarkKind& kind, QuestionSet set);

  const std::string& name() const;
  /// Those of one clip stand together.
  const std::vector<VideoQuestion>& questions() const;
  /// Of questions, options and answers, not of paths.
  std::string fingerprint() const;
  /// Each missing path once.
  std::vector<std::string> missing_videos() const;
  /// Lines to put before the prompt: the subtitles that go with frames at these times of the file,
  /// or empty if the benchmark or the video has none.
  std::string subtitles(const VideoQuestion& question, std::span<const double> seconds) const;
  /// See docs/video-benchmarks.md for the fields.
  Json score(const Replies& replies) const;
  /// Null if the benchmark has no submission file.
  Json submission(const Replies& replies) const;

 private:
  const BenchmarkKind* kind_;
  std::shared_ptr<const QuestionSet> set_;
  std::string fingerprint_;
};

const std::vector<std::string>& video_benchmark_names();

/// As its authors spell it: Video-MME for video_mme.
const std::string& video_benchmark_title(const std::string& name);

/// `path` is the downloaded folder, or one file of questions. Needs no videos to be there, and logs
/// a warning that names each unusable record.
std::unique_ptr<VideoBenchmark> open_video_benchmark(const std::string& name, const fs::path& path);

/// Orders the rows of a table of tasks: numbers and durations by size, others by name.
void sort_tasks(std::vector<std::string>& names);

/// Formats a score for the terminal.
std::string score_table(const std::string& name, const Json& score, bool by_task);

/// The benchmarks that have an accuracy in the field `eval` of a run.
std::vector<std::string> scored_benchmarks(const Json& eval);

}  // namespace phasor
