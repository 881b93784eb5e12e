#include <csignal>
#include <thread>

#include "tests/datasets/sample_text.h"
#include "tests/datasets/video/preparation.h"
#include "tests/support/program.h"

namespace phasor::test {

TEST_CASE("A killed preparation of videos continues on two ranks", "[e2e][video_shards][.slow]") {
  const Folder folder;
  Json records{llava_record("gone", "<video>", {{"video", "gone.mp4"}})};
  for (int i = 0; i < 60; ++i) {
    const std::string name = fmt::format("{}.mp4", i / 2);
    if (i % 2 == 0) fs::copy_file(sample_video("even.mp4"), folder / name);
    records.push_back(llava_record(std::to_string(i), "<video>",
                                   {{"video", name}, {"start", i / 10.0}, {"end", 9}}));
  }
  folder.write("a.json", records.dump());
  const auto into = [&](const char* out) -> Arguments {
    return {"prepare",
            "video",
            folder / "a.json",
            "--out",
            folder / out,
            "--frames",
            "4",
            "--shard-frames",
            "4",
            "--val-fraction",
            "0.2",
            "--max-skipped",
            "1",
            "--json"};
  };
  const fs::path sign = folder / "killed/preparing/media-00003.json";
  // On a busy machine the program may finish before this process gets to kill it.
  for (int attempt = 0; attempt < 10 && !fs::exists(sign); ++attempt) {
    fs::remove_all(folder / "killed");
    Process process(phasor_command(into("killed")));
    while (process.running() && !fs::exists(sign))
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (process.running()) process.signal(SIGKILL);
    process.wait();
  }
  REQUIRE(fs::exists(sign));
  fs::create_hard_link(folder / "killed/media-00001-0.h5", folder / "kept");

  const ProcessResult resumed = run_phasor(into("killed"), 2);
  CHECK_THAT(resumed.err, Catch::Matchers::ContainsSubstring("record 1 (id gone)"));
  CHECK(fs::equivalent(folder / "killed/media-00001-0.h5", folder / "kept"));
  CHECK(resumed.out == phasor_output(into("whole")));
  const bool same = files_in(folder / "killed") == files_in(folder / "whole");
  CHECK(same);
  CHECK(ConversationDataset(folder / "killed").records("val") == 12);
}

}  // namespace phasor::test
