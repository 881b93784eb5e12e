#include "datasets/prepare/resumable_parts.h"

#include <catch2/catch_test_macros.hpp>

#include "platform/core/error.h"
#include "tests/support/folder.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

using Indices = std::vector<int64_t>;

/// Three parts of two shards each, with a checkpoint between the two.
struct ThreeParts {
  fs::path path;
  std::vector<PartPlan> plans{{"a", "1", 1}, {"b", "2", 1}, {"c", "3", 1}};
  /// 10 * part + shard, in the order of writing.
  Indices written;

  PartResult run(int64_t fails_at = -1) {
    written.clear();
    OutputFolder out(path, {{"command", "a test"}});
    out.begin_unless_done("");
    ResumableParts parts(out, plans, {});
    parts.resume([](const PartResult&) { return true; });
    return sum_of_parts(parts.run("writing", [&](PartResult& part, Progress&) {
      while (part.count("shards") < 2) {
        const int64_t number = (10 * part.index) + part.counts["shards"]++;
        if (number == fails_at) fail("the source is bad");
        ShardWriter shard({Field{"text"}});
        shard.add({{"text", "x"}});
        part.shards["train"].push_back(out.write_shard(shard, "train", std::to_string(number)));
        written.push_back(number);
        parts.checkpoint(part);
      }
    }));
  }
};

}  // namespace

TEST_CASE("A failed preparation continues from its last checkpoint", "[datasets][prepare]") {
  const Folder folder;
  ThreeParts job{folder / "data"};
  REQUIRE_REFUSED(job.run(11), "the source is bad");
  CHECK(job.written == Indices{0, 1, 10});
  const PartResult sum = job.run();
  CHECK(job.written == Indices{11, 20, 21});
  CHECK(sum.count("shards") == 6);
  CHECK(sum.shards.at("train").at(3).file == "train-11.h5");
}

TEST_CASE("Only a part whose saved result is stale is redone", "[datasets][prepare]") {
  const Folder folder;
  ThreeParts job{folder / "data"};
  job.run();
  SECTION("its inputs changed") { job.plans[1].stamp = "other"; }
  SECTION("its shard is missing") { fs::remove(folder / "data/train-11.h5"); }
  SECTION("its shard is truncated") { fs::resize_file(folder / "data/train-10.h5", 100); }
  SECTION("an older version saved it") {
    folder.write("data/preparing/b.json", R"({"stamp": "2", "finished": true, "shards": {}})");
  }
  CHECK(job.run().shards.at("train").size() == 6);
  CHECK(job.written == Indices{10, 11});
}

}  // namespace phasor::test
