#include "datasets/image/dense/prepare.h"

#include <fmt/ranges.h>

#include <set>

#include "datasets/image/dense/scene_checker.h"
#include "datasets/io/bytes.h"
#include "datasets/io/listing.h"
#include "datasets/io/threads.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/resumable_parts.h"
#include "datasets/prepare/source_splits.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr uint64_t kSceneShardBytes = uint64_t{256} << 20;
constexpr size_t kScenesPerShard = 20'000;

/// The scenes of one shard.
struct ScenePart {
  std::span<const FoundScene> scenes;
  std::string stamp;
};

/// Validation comes first, then training, then the test split.
void order_and_split(std::vector<FoundScene>& scenes, std::optional<double> fraction) {
  std::ranges::sort(scenes, {}, [](const FoundScene& scene) {
    return std::tuple(scene.split != SourceSplit::Val, scene.split,
                      checksum_bits(scene.record.name), scene.record.id);
  });
  if (scenes.front().split == SourceSplit::Val) return;
  const int64_t count =
      validation_count(image_val_fraction(fraction, scenes.back().split == SourceSplit::Test),
                       std::ranges::count(scenes, SourceSplit::Train, &FoundScene::split));
  for (FoundScene& scene : std::span(scenes).first(count)) scene.split = SourceSplit::Val;
}

/// An image counts by its size alone, so that a second run does not read them all.
std::vector<ScenePart> divide_scenes(std::span<const FoundScene> scenes) {
  std::vector<ScenePart> parts;
  while (!scenes.empty()) {
    size_t count = 0;
    uint64_t bytes = 0;
    std::string stamps;
    for (; count < std::min(scenes.size(), kScenesPerShard) && bytes < kSceneShardBytes &&
           scenes[count].split == scenes[0].split;
         ++count) {
      const FoundScene& scene = scenes[count];
      const uint64_t own = fs::file_size(scene.image);
      bytes += own;
      stamps += fmt::format("{} {} {} {} {} {} {} {}\n", scene.record.name,
                            scene.split == SourceSplit::Val, own, scene.record.id, scene.size.rows,
                            scene.size.columns, scene.mask.empty() ? "" : stamp_of(scene.mask),
                            checksum_of(bytes_of(scene.record.objects)));
    }
    if (scenes[0].split == SourceSplit::Test) stamps += "test";
    parts.push_back({scenes.first(count), checksum_of(stamps)});
    scenes = scenes.subspan(count);
  }
  return parts;
}

std::string split_of(const ScenePart& part) { return stored_name(part.scenes[0].split); }

/// A result's `details` are the classes that occur in its part. Collective.
std::vector<PartResult> write_dense_parts(const SceneSurvey& survey,
                                          const std::vector<ScenePart>& sources,
                                          const OutputFolder& out, int threads,
                                          const Communicator& world) {
  std::vector<PartPlan> plans;
  plans.reserve(sources.size());
  for (const ScenePart& part : sources)
    plans.push_back({fmt::format("part-{:05}", plans.size()), part.stamp, std::ssize(part.scenes)});
  ResumableParts parts(out, std::move(plans), world);
  // A skipped image may have been fixed without a change of its size.
  parts.resume([](const PartResult& part) { return part.skipped.empty(); });
  const SceneChecker check(survey);
  return parts.run("checking images", [&](PartResult& part, Progress& progress) {
    const ScenePart& source = sources[part.index];
    std::vector<SceneChecker::Result> results(source.scenes.size());
    for_each_index(std::ssize(results), threads, [&](int64_t i) {
      results[i] = check(source.scenes[i]);
      progress.add(1);
    });
    ShardWriter shard(SceneDataset::manifest_for(survey.kind, {}).fields);
    std::set<int64_t> classes;
    for (SceneChecker::Result& result : results) {
      classes.merge(result.classes);
      if (result.is_rotated) ++part.counts["rotated"];
      if (result.problem.empty()) {
        std::exchange(result.record, {}).add_to(shard, survey.kind);
      } else {
        part.skipped.push_back(result.problem);
      }
    }
    part.details = classes;
    part.counts["labelled " + split_of(source)] = std::ssize(classes);
    if (shard.records() == 0) return;
    part.shards[split_of(source)].push_back(
        out.write_shard(shard, split_of(source), fmt::format("{:05}", part.index)));
  });
}

std::optional<SourceSplit> scene_split_called(std::string_view name) {
  const std::string word = to_lower(name);
  return split_called(word == "training" ? "train" : word == "testing" ? "test" : word);
}

void warn_of_absent(const ClassMap& classes, const std::set<int64_t>& present) {
  constexpr size_t kShown = 10;
  std::vector<std::string> absent;
  for (int64_t label = 0; label < classes.count(); ++label) {
    if (!present.contains(label)) absent.push_back(classes.labels[label]);
  }
  if (absent.empty()) return;
  log::warn("{} of the {} classes never occur: {}{}", absent.size(), classes.count(),
            fmt::join(std::span(absent).first(std::min(kShown, absent.size())), ", "),
            absent.size() > kShown ? ", ..." : "");
}

void finish_dense(const SceneSurvey& survey, const std::vector<PartResult>& parts,
                  const OutputFolder& out, int64_t max_skipped) {
  PartResult sum = sum_of_parts(parts);
  sum.skipped.insert(sum.skipped.begin(), survey.problems.begin(), survey.problems.end());
  const bool has_masks = survey.kind == kSegmentKind;
  out.report_skipped(sum.skipped, max_skipped,
                     has_masks ? "images and masks" : "images and annotations", "cannot be used");
  for (const SourceSplit split : kSourceSplits) {
    if (std::ranges::count(survey.scenes, split, &FoundScene::split) == 0) continue;
    const std::string name = stored_name(split);
    if (sum.shards[name].empty()) fail("none of the images for \"{}\" can be used", name);
    if (sum.count("labelled " + name) == 0)
      log::warn("no image for \"{}\" has {}", name, has_masks ? "a labelled pixel" : "an object");
  }
  std::set<int64_t> present;
  for (const PartResult& part : parts) present.merge(part.details.get<std::set<int64_t>>());
  warn_of_absent(survey.classes, present);
  if (const int64_t rotated = sum.count("rotated"); rotated > 0)
    log::info("images rotated upright, as their EXIF data says: {}", rotated);
  Manifest manifest = SceneDataset::manifest_for(survey.kind, survey.category_ids);
  manifest.splits = sum.shards;
  out.finish(manifest, {{ClassMap::kFile, survey.classes.text()}}, sum.skipped);
}

}  // namespace

SourceSplit scene_split(const fs::path& name, const fs::path& folder) {
  std::string own = folder_name(folder);
  std::erase_if(own, [](char c) { return c >= '0' && c <= '9'; });
  SourceSplit split = scene_split_called(own).value_or(SourceSplit::Train);
  for (const fs::path& part : name) {
    split =
        scene_split_called(part.string()).value_or(split_named_in(part.string()).value_or(split));
  }
  return split;
}

void prepare_scenes(const std::function<SceneSurvey()>& survey_sources,
                    const PrepareScenesOptions& options, const Communicator& world) {
  check_val_fraction(options.val_fraction.value_or(0));
  check_range("--max-skipped", options.max_skipped, 0);
  const int threads = threads_for(options.threads);
  SceneSurvey survey;
  std::vector<ScenePart> parts;
  world.together([&] {
    survey = survey_sources();
    if (survey.scenes.empty()) {
      fail("found no image that can be used{}",
           survey.problems.empty() ? "" : "; for one, " + survey.problems.front());
    }
    order_and_split(survey.scenes, options.val_fraction);
    parts = divide_scenes(survey.scenes);
  });
  std::string stamps = survey.classes.text();
  for (const ScenePart& part : parts) stamps += part.stamp;
  const bool has_masks = survey.kind == kSegmentKind;
  Json request{{"command", has_masks ? "prepare ade20k" : "prepare coco"}};
  if (has_masks) request.update({{"--labels", survey.category_ids}, {"--ignore", survey.ignored}});
  OutputFolder out(options.out, request);
  if (!out.begin_unless_done(checksum_of(stamps), world)) return;
  if (std::ranges::count(survey.scenes, SourceSplit::Train, &FoundScene::split) == 0 &&
      options.val_fraction != 1)
    log::warn("all sources are named for validation or testing, so there is nothing to train on");

  const std::vector<PartResult> results = write_dense_parts(survey, parts, out, threads, world);
  world.on_root([&] { finish_dense(survey, results, out, options.max_skipped); });
}

}  // namespace phasor
