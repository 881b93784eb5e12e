#include <catch2/generators/catch_generators.hpp>

#include "datasets/video/chat/shard_format.h"
#include "launch/trainer/job_setup.h"
#include "models/video/video_model.h"
#include "platform/core/random.h"
#include "tests/e2e/small_video_run.h"

namespace phasor::test {
namespace {

enum class Shows : uint8_t { Nothing, Image, Video };

struct MixSource {
  int64_t thousands = 0;  ///< Of records.
  double text_tokens = 0;
  double sigma = 0;  ///< Of a log-normal distribution with that mean.
  Shows shows = Shows::Image;
};

// LLaVA-mix665K. The numbers of records are from the data mixture table of LLaVA-1.5 (arXiv
// 2310.03744), which also says that an image's questions are merged into one record and that
// ShareGPT's are truncated. It gives no lengths. We take a token for 4 bytes of published JSON,
// which errs on the long side, since keys and indentation count as text:
//   - LLaVA's docs/Data.md lists 126, 20.5 and 79.6 MB for the first three sources.
//   - llava_v1_5_mix665k.json has 1.03 GB, or 387 tokens a record. The other means are our
//     estimates of how that divides, by each source's questions per image. All sigmas are ours too.
const std::vector<MixSource> kMix665k{{58, 543, 0.4},                   // Conversations
                                      {23, 223, 0.2},                   // Descriptions
                                      {77, 258, 0.3},                   // Reasoning
                                      {41, 1500, 0.7, Shows::Nothing},  // ShareGPT
                                      {83, 180, 0.8},                   // VQAv2
                                      {72, 450, 0.6},                   // GQA
                                      {9, 60, 0.3},                     // OKVQA
                                      {80, 170, 0.2},                   // OCR-VQA
                                      {66, 100, 0.2},                   // A-OKVQA
                                      {22, 60, 0.2},                    // TextCaps
                                      {48, 500, 0.5},                   // RefCOCO
                                      {86, 620, 0.1}};                  // Visual Genome
/// VideoChatGPT, which the VRoPE paper adds: a question and a paragraph about a video.
const MixSource kVideoChat{100, 150, 0.5, Shows::Video};

/// Records whose text has one byte for each token. The media have no pixels.
void write_mix(const fs::path& folder, const std::vector<MixSource>& sources, int64_t records) {
  std::vector<const MixSource*> by_thousand;
  for (const MixSource& source : sources)
    by_thousand.insert(by_thousand.end(), source.thousands, &source);
  const RandomKey key(665);
  std::vector<float> normal(records);
  key.with("length").fill_normal(normal, 0);
  ShardWriter train(stored::fields());
  for (int64_t i = 0; i < records; ++i) {
    const auto [thousands, mean, sigma, shows] = *by_thousand[key.below(by_thousand.size(), i)];
    const auto half = std::llround(mean * std::exp(sigma * (normal[i] - (sigma / 2))) / 2);
    ConversationRecord record{.turns = {{Role::User, {{std::string(std::min(half, 200LL), 'q')}}},
                                        {Role::Assistant, {{"a"}}}}};
    record.turns[1].parts[0].text.resize((2 * half) - record.turns[0].parts[0].text.size(), 'a');
    if (shows != Shows::Nothing) {
      record.turns[0].parts.insert(record.turns[0].parts.begin(), {.medium = 0});
      record.media = {shows == Shows::Video ? 1 : 0};
    }
    stored::add(train, record);
  }
  ShardWriter media(stored::fields());
  stored::add(media, StoredMedium{false, {"?"}});
  stored::add(media, StoredMedium{true, std::vector<std::string>(16, "?")});
  create_folder(folder);
  Manifest manifest = stored::manifest_for(16, 1, 1);
  manifest.splits["train"] = {train.write(folder / "scratch", folder / "train-0.h5")};
  manifest.splits["media"] = {media.write(folder / "scratch", folder / "media-0.h5")};
  write_manifest(folder, manifest);
}

/// Over some steps: the most gradient exchanges, and the time lost to waiting, as tokens over the
/// mean rank's.
struct Balance {
  int64_t exchanges = 0;
  double mean_exchanges = 0;
  double slowest_rank = 0;   ///< In the worst step.
  double with_barriers = 0;  ///< With a wait in each accumulation step, on average.
  int64_t most_tokens = 0;   ///< Of a micro-batch.
};

Balance balance_of(const SampleSource& samples, const LoaderOptions& options, int64_t steps) {
  Balance balance;
  for (int64_t first = 0; first < steps * options.global_batch; first += options.global_batch) {
    std::map<size_t, int64_t> longest;  // by accumulation step
    int64_t slowest = 0;
    double mean = 0;
    for (const auto& own : divide_global_batch(samples, options, first)) {
      int64_t of_rank = 0;
      for (size_t step = 0; step < own.size(); ++step) {
        int64_t tokens = 0;
        for (const int64_t place : own[step])
          tokens += samples.length(shuffled_index(options.seed, first + place, samples.size()));
        longest[step] = std::max(longest[step], tokens);
        of_rank += tokens;
      }
      slowest = std::max(slowest, of_rank);
      mean += static_cast<double>(of_rank) / options.ranks;
    }
    balance.exchanges = std::max(balance.exchanges, std::ssize(longest));
    balance.mean_exchanges += static_cast<double>(longest.size()) / static_cast<double>(steps);
    balance.slowest_rank = std::max(balance.slowest_rank, static_cast<double>(slowest) / mean);
    for (const auto& [step, tokens] : longest) {
      balance.with_barriers += static_cast<double>(tokens) / mean / static_cast<double>(steps);
      balance.most_tokens = std::max(balance.most_tokens, tokens);
    }
  }
  return balance;
}

/// Real records of 5 to 150 tokens: with a video, or with text alone.
struct UnevenVideoRun : SmallVideoRun {
  UnevenVideoRun() {
    const ConversationDataset shapes(path() / "shapes");
    ShardWriter train(stored::fields());
    for (int64_t i = 0; i < shapes.records("train"); ++i) {
      ConversationRecord record = shapes.record("train", i);
      record.turns[1].parts[0].text.append(i % 7 == 0 ? 110 : i % 5, '!');
      if (i % 3 == 0) record = {.turns = {{Role::User, {{"?"}}}, record.turns[1]}};
      stored::add(train, record);
    }
    Manifest manifest = read_manifest(path() / "shapes");
    manifest.splits["train"] = {train.write(path() / "scratch", path() / "shapes/train-uneven.h5")};
    write_manifest(path() / "shapes", manifest);
  }

  static Arguments with(const Arguments& settings) {
    return joined({"data.sequence_length=160", "train.global_batch=36", "train.micro_batch=2",
                   "train.steps=6", "eval.records=0"},
                  settings);
  }
  Json plan(const std::string& run) const { return read_json(path() / run / "run.json")["plan"]; }
};

}  // namespace

TEST_CASE("stage two on LLaVA-mix665K's lengths has even ranks and half the exchanges",
          "[video][packing]") {
  const std::string recipe = GENERATE("vicuna-7b", "qwen2-7b");
  std::vector<MixSource> sources = kMix665k;
  if (GENERATE(false, true)) sources.push_back(kVideoChat);
  constexpr int64_t kSteps = 25;
  const Folder folder;
  write_mix(folder / "mix", sources, kSteps * 128);
  Settings settings =
      read_settings(source_folder() / "launch/configs/video" / recipe / "stage2.toml");
  for (const char* key : {"model.language", "model.tower", "model.init"}) settings.erase(key);
  RunConfig config(overlay(settings, parse_overrides({"data.path=" + (folder / "mix").string(),
                                                      "chat.format=simple", "eval.records=0"})),
                   recipe);
  const auto task = config.own->open_training(config);
  const TrainingData data = task->data();
  const Hardware gpu{.device = at::kCUDA, .precision = at::kBFloat16};
  const Plan plan = make_plan(config, *task, data, gpu, 8);
  const Balance packed = balance_of(*data.samples, loader_options(plan, config, data), kSteps);
  config.former_defaults.insert(kNoTokenBudget);
  const Plan former = make_plan(config, *task, data, gpu, 8);
  const Balance counted = balance_of(*data.samples, loader_options(former, config, data), kSteps);
  for (const Balance& balance : {counted, packed}) {
    UNSCOPED_INFO(fmt::format(
        "{}, {} sources, micro-batch {}, budget {}: exchanges {:.2f} (at most {}), slowest rank "
        "{:.3f}, with barriers {:.3f}, most tokens {}",
        recipe, sources.size(), plan.micro_batch, plan.token_budget.value(), balance.mean_exchanges,
        balance.exchanges, balance.slowest_rank, balance.with_barriers, balance.most_tokens));
  }
  CHECK(2 * packed.exchanges <= counted.exchanges);
  CHECK(counted.mean_exchanges * static_cast<double>(8 * former.micro_batch) > 127.9);
  CHECK(counted.slowest_rank > 1.3);
  CHECK(packed.slowest_rank <= 1.1);
  CHECK(packed.with_barriers <= 1.1);
  // Release 0.2.0 planned for full-length videos, with logits for every token. The plan stays
  // within that, and the fullest micro-batch within the plan, even if it were all frames.
  const auto& model = dynamic_cast<const VideoModel&>(task->model());
  const auto row_bytes = [&](int64_t tokens, int64_t frames) {
    return model.activation_bytes(tokens, frames, gpu, ImageModel::Keeps::Activations) +
           (2 * tokens * model.language().vocabulary());
  };
  CHECK(plan.memory.training_bytes <= row_bytes(plan.micro_batch * 2048, plan.micro_batch * 16));
  CHECK(row_bytes(packed.most_tokens, packed.most_tokens / 64) <= plan.memory.training_bytes);
}

TEST_CASE("a sample's length is that of its batch, and more for a trained tower's frames",
          "[video][packing]") {
  const UnevenVideoRun small;
  // 9 patches in 1 block of width 16, against 2 layers of width 32, are 2.25 tokens.
  const auto [frozen, overhead] =
      GENERATE(table<std::string, int64_t>({{"['tower']", 0}, {"[]", 3}}));
  const RunConfig config = small.config(UnevenVideoRun::with({"train.frozen=" + frozen}));
  const auto task = config.own->open_training(config);
  const auto samples = task->data().samples;
  for (int64_t i = 0; i < 10; ++i) {
    const Batch batch = samples->load(std::array{SampleRef{i, i}});
    CHECK(samples->length(i) == batch.layout.tokens() + (i % 3 == 0 ? 0 : 4 * overhead));
  }
}

TEST_CASE("packed ranks follow unpacked training, and resume on other ranks", "[video][packing]") {
  const UnevenVideoRun small;
  const Losses whole = small.train("whole", UnevenVideoRun::with({"train.micro_batch=36"}));
  const Arguments packed = UnevenVideoRun::with(
      {"train.shard=gradients", "checkpoint.every=3", "checkpoint.keep_last=9"});
  CHECK(largest_gap(small.train("packed", packed, 3), whole) < 1e-4);
  CHECK(small.plan("packed")["micro_batches"] <= 4);  // 6 by count.
  fs::remove_all(small.checkpoint("packed", 6));
  fs::remove(small / "packed/results.json");
  CHECK(largest_gap(small.train("packed", packed, 2), whole) < 1e-4);
  CHECK(small.plan("packed")["start_step"] == 3);
}

TEST_CASE("a packed exact run has the same bits on any ranks, and keeps its division",
          "[video][packing]") {
  const UnevenVideoRun small;
  const Arguments exact =
      UnevenVideoRun::with({"train.exact=true", "checkpoint.every=3", "schedule.warmup_steps=2",
                            "eval.sample=first", "train.max_skips=0"});
  const Losses whole = small.train("whole", exact);
  const std::string weights = small.state_checksums("whole", 6);
  CHECK(small.plan("whole")["micro_batches"] < 18);
  const auto resume_from_step_3 = [&](const std::string& run, const Json& changes, int ranks) {
    fs::copy(small / "whole", small / run, fs::copy_options::recursive);
    fs::remove_all(small.checkpoint(run, 6));
    fs::remove(small / run / "results.json");
    Json facts = read_json(small / run / "run.json");
    facts.merge_patch(changes);
    write_json(small / run / "run.json", facts);
    return small.train(run, exact, ranks);
  };
  CHECK(resume_from_step_3("moved", Json::object(), 3) == whole);
  CHECK(small.state_checksums("moved", 6) == weights);
  // As after a release whose estimates of memory give another budget.
  resume_from_step_3("kept", {{"plan", {{"token_budget", 1000}}}}, 1);
  CHECK(small.plan("kept")["micro_batches"] == 8);
  // Release 0.2.0 recorded neither.
  resume_from_step_3("old", {{"former_defaults", nullptr}, {"plan", {{"token_budget", nullptr}}}},
                     1);
  CHECK(small.plan("old")["micro_batches"] == 18);
  CHECK_FALSE(small.plan("old").contains("token_budget"));
}

}  // namespace phasor::test
