#include <fmt/ranges.h>

#include <future>

#include "launch/tasks/video/benchmarks.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// A rank decodes the videos of a step at once, beside the model.
constexpr size_t kClipsPerStep = 4;
constexpr size_t kMissingShown = 5;

}  // namespace

BenchmarkRun::BenchmarkRun(const std::string& name, const fs::path& path,
                           const VideoSettings& settings, const Config& config)
    : settings_(settings),
      config_(config),
      benchmark_(open_video_benchmark(name, path)),
      missing_(benchmark_->missing_videos()) {
  check_missing(missing_);
}

void BenchmarkRun::check_missing(const std::vector<std::string>& reasons) const {
  if (reasons.empty()) return;
  const std::string found = fmt::format(
      "{} missing or unreadable videos of {}:\n  {}{}", reasons.size(), benchmark_->name(),
      fmt::join(std::span(reasons).first(std::min(kMissingShown, reasons.size())), "\n  "),
      reasons.size() > kMissingShown ? "\n  ..." : "");
  if (std::ssize(reasons) > settings_.eval.benchmarks.max_missing)
    config_.refuse("eval.max_missing", "is less than the " + found);
  log::warn("questions count as wrong for the {}", found);
}

std::vector<BenchmarkRun::Questions> BenchmarkRun::unanswered_by_clip(
    const Replies& replies) const {
  std::vector<Questions> groups;
  for (const VideoQuestion& question : benchmark_->questions()) {
    if (replies.contains(question.id) || !fs::exists(question.clip.path)) continue;
    if (groups.empty() || groups.back().front()->clip != question.clip) groups.emplace_back();
    groups.back().push_back(&question);
  }
  return groups;
}

Frames BenchmarkRun::frames_for(const Questions& questions, const Responder& responder) const {
  const Clip& clip = questions.front()->clip;
  Frames frames = responder.frames_of(clip, settings_.frames_to_read());
  if (settings_.eval.shuffle_frames)
    shuffle_frames(frames.images, checksum_bits(clip.path.filename().string()));
  return frames;
}

Reply BenchmarkRun::reply_to(const VideoQuestion& question, const VisualTokens& visual,
                             const Frames& frames, Responder& responder) const {
  const BenchmarkOptions& options = settings_.eval.benchmarks;
  const std::string subtitles =
      options.subtitles ? benchmark_->subtitles(question, frames.seconds) : "";
  if (options.answers == "generate") {
    return {responder.chat().reply_text(
        responder.generate(responder.ask(&visual, subtitles + question.prompt),
                           {.tokens = options.reply_tokens, .temperature = 0}))};
  }
  const Responder::Asked asked = responder.ask(&visual, subtitles + question.bare_prompt);
  std::vector<double> scores;
  scores.reserve(question.options.size());
  for (const std::string& option : question.options)
    scores.push_back(responder.likelihood(asked, option));
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) return {};
  return {"", std::ranges::max_element(scores) - scores.begin()};
}

Json BenchmarkRun::score(const ReplyContext& context) const {
  const BenchmarkOptions& options = settings_.eval.benchmarks;
  const Json settings{{"frames", settings_.frames_to_read()},
                      {"answers", options.answers},
                      {"reply_tokens", options.reply_tokens},
                      {"subtitles", options.subtitles},
                      {"shuffle_frames", settings_.eval.shuffle_frames}};
  const fs::path file = context.file_for(benchmark_->name(), {settings, benchmark_->fingerprint()});
  ReplyStore store(file, context.ranks);
  std::vector<Questions> clips;
  context.ranks.together([&] { clips = unanswered_by_clip(store.replies()); });
  if (!store.replies().empty())
    log::info("{} replies to {} are saved already", store.replies().size(), benchmark_->name());
  Json unreadable = Json::array();
  const auto answer = [&](std::span<const size_t> own) {
    std::vector<std::future<Frames>> decoded;
    for (const size_t clip : own)
      decoded.push_back(std::async(
          std::launch::async, [&, clip] { return frames_for(clips[clip], context.responder); }));
    for (size_t i = 0; i < own.size(); ++i) {
      const Questions& questions = clips[own[i]];
      Frames frames;
      try {
        frames = decoded[i].get();
      } catch (const NoVideoDecoder&) {
        throw;
      } catch (const UserError& error) {
        unreadable.push_back(fmt::format("{}, of the question {}: {}",
                                         questions[0]->clip.path.string(), questions[0]->id,
                                         error.what()));
        continue;
      }
      const VisualTokens visual = context.responder.see(frames.images);
      for (const VideoQuestion* question : questions)
        store.add(question->id, reply_to(*question, visual, frames, context.responder));
    }
  };
  if (!share_out(clips.size(), kClipsPerStep, benchmark_->name(), context.progress, context.ranks,
                 answer))
    return nullptr;
  store.finish();
  std::set<std::string> reasons(missing_.begin(), missing_.end());
  for (const std::string& text : context.ranks.all_gather(dump_json(unreadable)))
    reasons.merge(Json::parse(text).get<std::set<std::string>>());
  context.ranks.on_root([&] {
    if (reasons.size() > missing_.size()) check_missing({reasons.begin(), reasons.end()});
    if (const Json submission = benchmark_->submission(store.replies()); !submission.is_null())
      write_json(fs::path(file).replace_extension(".submission.json"), submission);
    log::info("the replies to {} are in {}", benchmark_->name(), file);
  });
  Json result = benchmark_->score(store.replies());
  result["settings"] = settings;
  result["replies"] = file.filename().string();
  return result;
}

}  // namespace phasor
