#include <set>

#include "datasets/shards/dataset.h"
#include "tests/datasets/video/preparation.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

/// How often each record whose id starts with `letter` stands in training.
std::map<std::string, int> repeats_in(const fs::path& out, char letter) {
  std::map<std::string, int> repeats;
  for (const auto& [id, record] : stored_records(out, "train")) {
    if (id.front() == letter) ++repeats[id];
  }
  return repeats;
}

}  // namespace

TEST_CASE("Weights are the sets' shares of training, and drop nothing", "[video_shards]") {
  const Folder folder;
  write_image_records(folder, "a", 30, 3);
  write_image_records(folder, "b", 4, 4);
  write_image_records(folder, "c", 2, 2);
  folder.write("configs/mix.toml",
               "[sets.\"large-1.5\"]\nannotations = '../a.json'\nweight = 3\n"
               "[sets.small]\nannotations = ['../b.json']\nweight = 1\n"
               "[sets.held]\nannotations = '../c.json'\nsplit = 'val'\n");
  const PrepareVideoOptions options = video_options(folder, "configs/mix.toml");
  prepare_video(options);
  CHECK(repeats_in(options.out, 'a').size() == 30);
  std::multiset<int> repeats;
  for (const auto& [id, count] : repeats_in(options.out, 'b')) repeats.insert(count);
  CHECK(repeats == std::multiset{2, 2, 3, 3});
  CHECK(stored_records(options.out, "train").size() == 40);
  CHECK(stored_records(options.out, "val").size() == 2);
  CHECK(Dataset(options.out).manifest().properties["images"] == 9);
}

TEST_CASE("A subset follows the seed, and needs only its own files", "[video_shards]") {
  const Folder folder;
  write_image_records(folder, "a", 40, 40);
  write_image_records(folder, "b", 20, 1);
  folder.write("mix.toml",
               "[sets.a]\nannotations = 'a.json'\nsubset = 10\n"
               "[sets.b]\nannotations = 'b.json'\nsubset_fraction = 0.25\n");
  PrepareVideoOptions options = video_options(folder, "mix.toml");
  const auto taken_with = [&](int64_t seed, const char* out) {
    options.seed = seed;
    options.out = folder / out;
    prepare_video(options);
    CHECK(repeats_in(options.out, 'b').size() == 5);
    return repeats_in(options.out, 'a');
  };
  const auto other = taken_with(1, "other");
  const auto taken = taken_with(0, "first");
  CHECK(taken.size() == 10);
  CHECK(taken != other);
  for (int i = 0; i < 40; ++i) {
    if (!taken.contains(fmt::format("a{}", i))) fs::remove(folder / fmt::format("a/{}.png", i));
  }
  CHECK(taken_with(0, "second") == taken);
}

TEST_CASE("A mistake in a mixture is refused at its line", "[video_shards]") {
  const Folder folder;
  write_image_records(folder, "a", 2, 1);
  const auto prepare = [&](const std::string& rest) {
    folder.write("mix.toml", "[sets.a]\nannotations = 'a.json'\n" + rest);
    prepare_video(video_options(folder, "mix.toml"));
  };
  REQUIRE_REFUSED(prepare("wieght = 1"), "mix.toml:3: unknown key sets.a.wieght; the nearest is");
  REQUIRE_REFUSED(prepare("weight = 0"), "mix.toml:3: sets.a.weight = 0 is not");
  REQUIRE_REFUSED(prepare("subset = 1\nsubset_fraction = 1"), "mix.toml:4:");
  REQUIRE_REFUSED(prepare("image_root = 'none'"), "none: expected a folder");
  REQUIRE_REFUSED(prepare("[data]\npath = 'x'"), "mix.toml:4: expected data.path in a table");
  REQUIRE_REFUSED(prepare("[sets.b]\nsubset = 1"), "sets.b.annotations");
  const std::string second = "[sets.b]\nannotations = 'a.json'\nweight = 1";
  REQUIRE_REFUSED(prepare(second), "sets.a.weight is required");
  REQUIRE_REFUSED(prepare("weight = 1e9\n" + second), "lower its weight");
}

}  // namespace phasor::test
