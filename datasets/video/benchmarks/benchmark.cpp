#include "datasets/video/benchmarks/benchmark.h"

#include <algorithm>
#include <tuple>

#include "datasets/video/benchmarks/download.h"
#include "datasets/video/benchmarks/registry.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// More unusable records than this mean that the file is not what it was taken for.
constexpr size_t kMaxLeftOut = 50;

/// Keeps the order in which the clips first appear.
void group_by_clip(std::vector<VideoQuestion>& questions) {
  const auto key = [](const VideoQuestion& question) {
    return std::tuple(question.clip.path.string(), question.clip.start, question.clip.end);
  };
  std::map<decltype(key(questions.front())), size_t> places;
  for (const VideoQuestion& question : questions) places.emplace(key(question), places.size());
  std::ranges::stable_sort(questions, {},
                           [&](const VideoQuestion& question) { return places.at(key(question)); });
}

}  // namespace

VideoBenchmark::VideoBenchmark(const BenchmarkKind& kind, QuestionSet set) : kind_(&kind) {
  Checksum sum;
  for (const VideoQuestion& question : set.questions) {
    sum.add(dump_json(Json::array(
        {question.id, question.prompt, question.options, question.answer.value_or(-1)})));
  }
  fingerprint_ = sum.hex();
  group_by_clip(set.questions);
  set_ = std::make_shared<const QuestionSet>(std::move(set));
}

const std::string& VideoBenchmark::name() const { return kind_->name; }
const std::vector<VideoQuestion>& VideoBenchmark::questions() const { return set_->questions; }
std::string VideoBenchmark::fingerprint() const { return fingerprint_; }

std::vector<std::string> VideoBenchmark::missing_videos() const {
  std::vector<std::string> missing;
  std::set<std::string> seen;
  for (const VideoQuestion& question : questions()) {
    const fs::path& path = question.clip.path;
    if (seen.insert(path).second && !is_on_disk(path)) missing.push_back(path);
  }
  return missing;
}

std::string VideoBenchmark::subtitles(const VideoQuestion& question,
                                      std::span<const double> seconds) const {
  const auto source = set_->subtitles.find(question.id);
  if (source == set_->subtitles.end()) return {};
  const std::string lines = subtitles_at(source->second, seconds);
  return lines.empty() ? "" : "This video's subtitles are listed below:\n" + lines;
}

std::unique_ptr<VideoBenchmark> open_video_benchmark(const std::string& name,
                                                     const fs::path& path) {
  const BenchmarkKind& kind = benchmark_kind(name);
  QuestionSet set = kind.load(path);
  std::erase_if(set.questions, [&](const VideoQuestion& question) {
    return set.left_out.contains(question.item);
  });
  if (!set.left_out.empty() && (set.questions.empty() || set.left_out.size() > kMaxLeftOut)) {
    fail("{}. Of such records there are {}, too many to leave out", set.complaints.front(),
         set.left_out.size());
  }
  if (set.questions.empty()) fail("{}: holds no questions of {}", path, kind.title);
  for (const std::string& complaint : set.complaints) log::warn("{}, so it is left out", complaint);
  return std::make_unique<VideoBenchmark>(kind, std::move(set));
}

std::vector<std::string> scored_benchmarks(const Json& eval) {
  std::vector<std::string> names;
  for (const std::string& name : video_benchmark_names()) {
    const Json::json_pointer accuracy(fmt::format("/benchmarks/{}/accuracy", name));
    if (eval.contains(accuracy) && eval[accuracy].is_number()) names.push_back(name);
  }
  return names;
}

}  // namespace phasor
