#include <fmt/ranges.h>

#include "datasets/video/benchmarks/replies.h"
#include "launch/cli/command.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

class Score final : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"BENCHMARK", &name_, "The name of a video benchmark", true,
         [] { return video_benchmark_names(); }},
        {"PATH", &path_, "Its downloaded folder, or one file of questions", true},
        {"--replies FILE", &replies_, "JSON Lines of replies, or TempCompass's predictions", true},
        {"--submission FILE", &submission_, "EgoSchema: write the submission file here"},
        {"--json", &json_, "Print JSON"}};
  }

  std::string footer() const override {
    return fmt::format("Benchmarks: {}", fmt::join(video_benchmark_names(), ", "));
  }

  int run(const Communicator& world) override {
    world.on_root([&] {
      const auto benchmark = open_video_benchmark(name_, path_);
      const Replies replies = read_replies(replies_);
      check_ids(*benchmark, replies);
      submit(benchmark->submission(replies));
      const Json score = benchmark->score(replies);
      print_result("{}", json_ ? dump_json(score) + "\n"
                               : score_table(benchmark->name(), score, /*by_task=*/true));
    });
    return kExitDone;
  }

 private:
  void check_ids(const VideoBenchmark& benchmark, Replies strays) const {
    const size_t all = strays.size();
    for (const VideoQuestion& question : benchmark.questions()) strays.erase(question.id);
    if (strays.empty()) return;
    const std::string first = dump_json(strays.begin()->first);
    if (strays.size() == all) {
      fail("{}: no reply is to a question in {}; expected ids such as {:.200}, found {:.200}",
           replies_, path_, dump_json(benchmark.questions().front().id), first);
    }
    log::warn("{}: {} of {} replies are to no question in {}, such as {:.200}", replies_,
              strays.size(), all, path_, first);
  }

  void submit(const Json& submission) const {
    if (submission_.empty()) {
      if (!submission.is_null()) log::info("--submission FILE writes the file to submit");
      return;
    }
    if (submission.is_null()) fail("--submission: {} has no submission file", name_);
    for (const std::string& input : {replies_, path_}) {
      if (std::error_code absent; fs::equivalent(submission_, input, absent))
        fail("--submission {}: this is an input; name another file", submission_);
    }
    if (fs::is_directory(submission_))
      fail("--submission {}: expected a file, found a folder", submission_);
    create_folder(fs::absolute(submission_).parent_path());
    write_json(submission_, submission);
    log::info("wrote the submission for {} questions to {}", submission.size(), submission_);
  }

  std::string name_;
  std::string path_;
  std::string replies_;
  std::string submission_;
  bool json_ = false;
};

const CommandRegistration<Score> registration("score", "Score saved replies to a video benchmark");

}  // namespace
}  // namespace phasor
