#include <set>

#include "datasets/shards/dataset.h"
#include "launch/tools/inspect/inspect.h"
#include "tests/datasets/sample_text.h"
#include "tests/datasets/video/preparation.h"

namespace phasor::test {

using Catch::Matchers::ContainsSubstring;

namespace {

std::multiset<std::string> ids_in(const fs::path& out, const std::string& split) {
  std::multiset<std::string> ids;
  const Dataset data(out);
  if (!data.manifest().splits.contains(split)) return ids;
  const FieldReader records = data.field(split, "conversation");
  for (int64_t i = 0; i < records.record_count(); ++i)
    ids.insert(Json::parse(records.record(i))["id"].get<std::string>());
  return ids;
}

}  // namespace

TEST_CASE("Videos, folders of frames, images and text are stored, each medium once",
          "[video_shards]") {
  const Folder folder;
  write_frame_folder(folder, "videos/frames", 8);
  fs::copy_file(sample_video("even.mp4"), folder / "videos/a.mp4");
  const std::string image = encode_png(numbered_frame(200));
  folder.write("small.png", image);
  const Json records{
      llava_record("first", "<video>\nWhy?", {{"video", "a.mp4"}, {"data_source", "films"}}),
      llava_record("again", "How?\n<image>", {{"video", "./a.mp4"}}),
      llava_record("clip", "<video>", {{"video", "a.mp4"}, {"start", 2}, {"end", 2.4}}),
      llava_record("both", "<video><image>", {{"video", "frames"}, {"image", "small.png"}}),
      llava_record("text", "Who?")};
  folder.write("a.json", records.dump(1));
  PrepareVideoOptions options = video_options(folder, "a.json");
  options.video_root = folder / "videos";
  prepare_video(options);

  const ConversationDataset data(options.out);
  const auto stored = stored_records(options.out, "train");
  const auto record = [&](const char* id) { return stored.find(id)->second; };
  REQUIRE(stored.size() == 5);
  CHECK(data.frames() == 4);
  CHECK(record("first").kind == "films");
  CHECK((record("first").turns == Conversation{{Role::User, {{.medium = 0}, {"\nWhy?"}}},
                                               {Role::Assistant, {{"The answer to first"}}}}));
  CHECK(record("again").media == record("first").media);
  CHECK(record("text").media.empty());
  CHECK(numbers_on(data.medium(record("first").media.at(0)).frames) == Numbers{12, 37, 62, 87});
  CHECK(numbers_on(data.medium(record("clip").media.at(0)).frames) == Numbers{20, 21, 22, 23});
  const std::vector<int64_t> both = record("both").media;
  CHECK(numbers_on(data.medium(both.at(0)).frames) == Numbers{1, 3, 5, 7});
  CHECK(data.medium(both.at(1)).frames == Texts{image});
  CHECK((data.is_video(both[0]) && !data.is_video(both[1])));
  CHECK(Dataset(options.out).manifest().totals("media")["records"] == 4);

  options.out = folder / "shrunk";
  options.side = 24;
  prepare_video(options);
  for (const int64_t medium : both) {
    CHECK(decode_image(ConversationDataset(options.out).medium(medium).frames[0]).size() ==
          Extent{24, 32});
  }
}

TEST_CASE("Unusable records are named, and missing files before anything is decoded",
          "[video_shards]") {
  const Folder folder;
  const std::string whole = read_file(sample_video("even.avi"), 1 << 24);
  folder.write("whole.avi", whole);
  folder.write("cut.avi", whole.substr(0, whole.size() / 2));
  fs::copy_file(sample_video("sound.mp4"), folder / "sound.mp4");
  Json unanswered = llava_record("unanswered", "Why?");
  unanswered["conversations"].erase(1);
  std::string lines;
  for (const Json& record :
       {llava_record("cut", "<video>", {{"video", "cut.avi"}}),
        llava_record("sound", "<video>", {{"video", "sound.mp4"}}),
        llava_record("gone", "<video>", {{"video", "gone.mp4"}}),
        llava_record("twice", "<video><video>", {{"video", "whole.avi"}}), unanswered,
        llava_record("far", "<video>", {{"video", "memory:///a.mp4"}}),
        llava_record("fine", "<video>", {{"video", "whole.avi"}})}) {
    lines += record.dump() + "\n\n";
  }
  folder.write("a.jsonl", lines);
  PrepareVideoOptions options = video_options(folder, "a.jsonl");
  const auto about = [&](const char* name) { return (folder / name).string(); };

  const std::string first = refusal_of([&] { prepare_video(options); });
  CHECK_THAT(first, ContainsSubstring("4 of the records cannot be used") &&
                        ContainsSubstring("a.jsonl:5: record 3 (id gone): " + about("gone.mp4") +
                                          ": no such file") &&
                        ContainsSubstring("record 4 (id twice): expected 1 placeholder") &&
                        ContainsSubstring("record 5 (id unanswered): expected an answer") &&
                        ContainsSubstring("record 6 (id far): expected a local file"));
  CHECK(!fs::exists(options.out / "media-00000-0.h5"));

  options.max_skipped = 5;
  const std::string second = refusal_of([&] { prepare_video(options); });
  CHECK_THAT(second,
             ContainsSubstring("pass --max-skipped 6") &&
                 ContainsSubstring("record 1 (id cut): " + about("cut.avi") + ": truncated") &&
                 ContainsSubstring("record 2 (id sound): " + about("sound.mp4") +
                                   ": expected a video stream, found only audio"));
  REQUIRE_REFUSED(ConversationDataset{options.out}, "has not finished");

  fs::create_hard_link(options.out / "media-00000-0.h5", folder / "kept");
  options.max_skipped = 6;
  prepare_video(options);
  CHECK(fs::equivalent(options.out / "media-00000-0.h5", folder / "kept"));
  const ConversationDataset data(options.out);
  REQUIRE(data.records("train") == 1);
  CHECK(numbers_on(data.medium(data.record("train", 0).media.at(0)).frames).back() == 87);
  CHECK(std::ranges::count(Dataset(options.out).attachment("skipped.txt"), '\n') == 6);
}

TEST_CASE("Fixing a file redoes only its shard, and gives the same data", "[video_shards]") {
  const Folder folder;
  write_image_records(folder, "a", 12, 12);
  PrepareVideoOptions options = video_options(folder, "a.json");
  options.shard_frames = 4;
  options.threads = 3;
  fs::rename(folder / "a/5.png", folder / "aside");
  folder.write("a/5.png", "<html>");
  REQUIRE_REFUSED(prepare_video(options), "record 6 (id a5)");
  fs::create_hard_link(options.out / "media-00002-0.h5", folder / "kept");
  fs::rename(folder / "aside", folder / "a/5.png");
  prepare_video(options);
  CHECK(fs::equivalent(options.out / "media-00002-0.h5", folder / "kept"));
  prepare_video(options);

  std::string lines;
  for (const Json& record : read_json(folder / "a.json")) lines += record.dump() + "\n";
  folder.write("other/b.jsonl.gz", gzip(lines));
  PrepareVideoOptions other = video_options(folder, "other");
  other.out = folder / "whole";
  other.image_root = folder.path();
  other.threads = 1;
  prepare_video(other);
  CHECK(ConversationDataset(other.out).fingerprint() ==
        ConversationDataset(options.out).fingerprint());

  folder.write("a/5.png", encode_png(numbered_frame(255)) + " ");
  REQUIRE_REFUSED(prepare_video(options), "the sources have changed");
  options.frames = 8;
  REQUIRE_REFUSED(prepare_video(options), "--frames: 4 there, 8 now");
}

TEST_CASE("Validation shares no medium with training", "[video_shards]") {
  const Folder folder;
  write_frame_folder(folder, "film", 40);
  Json records = Json::array();
  // A record's id names what must stay together: a copy, two images in one record, clips, a text.
  for (int i = 0; i < 24; ++i) {
    const std::string name = fmt::format("{}.png", i);
    folder.write(name, encode_png(numbered_frame(100 + (i < 8 ? i / 2 : i))));
    records.push_back(llava_record(std::to_string(i / 2), "<image>", {{"image", name}}));
    if (i >= 8 && i % 2 == 1) {
      records.push_back(llava_record(std::to_string(i / 2), "<image><image>",
                                     {{"image", {name, fmt::format("{}.png", i - 1)}}}));
    }
  }
  for (int i = 0; i < 4; ++i) {
    records.push_back(llava_record("film", "<video>", {{"video", "film"}, {"start", 4 * i}}));
    records.push_back(llava_record("text", "Who?"));
  }
  folder.write("a.json", records.dump());
  PrepareVideoOptions options = video_options(folder, "a.json");
  options.val_fraction = 0.4;
  std::set<std::string> ever_held;
  for (options.seed = 0; options.seed < 6; ++options.seed) {
    options.out = folder / fmt::format("out{}", options.seed);
    prepare_video(options);
    const auto train = stored_records(options.out, "train");
    const auto val = stored_records(options.out, "val");
    CHECK(train.size() + val.size() == 40);
    CHECK((val.size() >= 16 && val.size() < 20));
    CHECK(std::ranges::none_of(val, [&](const auto& held) { return train.contains(held.first); }));
    for (const auto& [id, record] : val) ever_held.insert(id);
  }
  CHECK(ever_held.size() > 10);
}

TEST_CASE("Splits in the names of annotation files are kept", "[video_shards]") {
  const Folder folder;
  write_image_records(folder, "train", 5, 5);
  write_image_records(folder, "val", 20, 2);
  write_image_records(folder, "test", 1, 1);
  PrepareVideoOptions options = video_options(folder, ".");
  options.val_fraction = 0.5;
  prepare_video(options);
  const ConversationDataset data(options.out);
  CHECK(data.records("train") == 5);
  CHECK(ids_in(options.out, "test") == std::multiset<std::string>{"test0"});
  REQUIRE(data.records("val") == 20);
  Numbers order;
  for (int i = 0; i < 20; ++i) order.push_back(std::stoi(data.record("val", i).id.substr(3)));
  CHECK(!std::ranges::is_sorted(order));

  options = video_options(folder, "train.json");
  options.out = folder / "all";
  options.val_fraction = 1;
  prepare_video(options);
  CHECK(ConversationDataset(options.out).records("val") == 5);
  CHECK_FALSE(read_manifest(options.out).splits.contains("test"));
}

TEST_CASE("A test split is kept whole, and a lone file or folder is its split", "[video_shards]") {
  const Folder folder;
  write_image_records(folder, "a", 10, 10);
  write_image_records(folder, "b", 3, 3);
  for (const char* name : {"both/train/a.json", "val.json"})
    folder.write(name, read_file(folder / "a.json", 1 << 20));
  for (const char* name : {"both/test/b.json", "qa_test.json"})
    folder.write(name, read_file(folder / "b.json", 1 << 20));
  int runs = 0;
  const auto sizes = [&](const char* source, double fraction) {
    PrepareVideoOptions options = video_options(folder, source);
    options.image_root = folder.path();
    options.out = folder / std::to_string(++runs);
    options.val_fraction = fraction;
    prepare_video(options);
    return std::vector{ids_in(options.out, "train").size(), ids_in(options.out, "val").size(),
                       ids_in(options.out, "test").size()};
  };
  using Sizes = std::vector<size_t>;
  CHECK(sizes("both", 0.2) == Sizes{8, 2, 3});
  CHECK(sizes("both", 1) == Sizes{0, 10, 3});
  CHECK(sizes("both/test", 0.2) == Sizes{0, 0, 3});
  CHECK(sizes("qa_test.json", 0.2) == Sizes{0, 0, 3});
  CHECK(sizes("val.json", 0.2) == Sizes{0, 10, 0});
  folder.write(
      "mix.toml",
      "[sets.a]\nannotations = 'a.json'\n[sets.b]\nannotations = 'b.json'\nsplit = 'test'");
  CHECK(sizes("mix.toml", 0.2) == Sizes{8, 2, 3});
  folder.write("mix.toml", "[sets.a]\nannotations = ['both/train/a.json', 'both/test/b.json']");
  REQUIRE_REFUSED(sizes("mix.toml", 0.2), "sets.a.split is required, since");
}

TEST_CASE("A system prompt and a reply without loss are stored", "[video_shards]") {
  const Folder folder;
  folder.write("a.json", R"([{"system": "S", "messages": [
      {"role": "assistant", "content": "Banana.", "weight": 0},
      {"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]}])");
  const PrepareVideoOptions options = video_options(folder, "a.json");
  prepare_video(options);
  const Conversation turns = ConversationDataset(options.out).record("train", 0).turns;
  REQUIRE(turns.size() == 4);
  CHECK((turns[0].role == Role::System && turns[0].parts[0].text == "S"));
  CHECK((!turns[1].has_loss && turns[1].parts[0].text == "Banana." && turns[3].has_loss));
}

TEST_CASE("Inspecting conversations describes, draws and verifies them", "[video_shards]") {
  const Folder folder;
  write_image_records(folder, "a", 3, 1);
  const PrepareVideoOptions options = video_options(folder, "a.json");
  prepare_video(options);
  const Json description = describe_path(options.out, true);
  CHECK(description["properties"] == Json{{"frames", 4}, {"images", 1}, {"videos", 0}});
  CHECK(description["sources"][0]["train"] == 3);
  CHECK_THAT(description["example"].get<std::string>(),
             ContainsSubstring("<image> What? | The answer"));

  CHECK(write_preview({.path = options.out, .out = folder / "a.png"}).size() == 3);
  const Image sheet = decode_image(read_file(folder / "a.png", 1 << 24));
  CHECK(Numbers(sheet.row(100) + 90, sheet.row(100) + 93) == Numbers{200, 40, 40});

  const fs::path shard = options.out / "media-00000-0.h5";
  flip_byte(shard, static_cast<int64_t>(read_file(shard, 1 << 24).find("IDAT")));
  REQUIRE_REFUSED(describe_path(options.out, true), "media-00000-0.h5: damaged");
  REQUIRE_REFUSED(ConversationDataset(options.out).medium(0), "media-00000-0.h5: damaged");
}

}  // namespace phasor::test
