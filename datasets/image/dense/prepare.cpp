#include "datasets/image/dense/prepare.h"

#include <fmt/ranges.h>

#include <set>

#include "datasets/image/dense/scene_checker.h"
#include "datasets/image/readers/splits.h"
#include "datasets/io/bytes.h"
#include "datasets/io/listing.h"
#include "datasets/io/progress.h"
#include "datasets/io/threads.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/share_parts.h"
#include "datasets/prepare/skipped.h"
#include "datasets/text/readers/named_splits.h"
#include "platform/core/checksum.h"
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

struct SceneReceipt {
  std::string stamp;
  ShardEntry shard;
  std::vector<std::string> problems;
  std::set<int64_t> classes;  // that occur
  int64_t rotated = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SceneReceipt, stamp, shard, problems, classes, rotated)

/// Validation comes first, then training, then the test split.
void order_and_hold_out(std::vector<FoundScene>& scenes, std::optional<double> fraction) {
  std::ranges::sort(scenes, {}, [](const FoundScene& scene) {
    return std::tuple(scene.split != SourceSplit::Val, scene.split,
                      checksum_bits(scene.record.name), scene.record.id);
  });
  if (scenes.front().split == SourceSplit::Val) return;
  const int64_t count =
      validation_count(share_to_hold_out(fraction, scenes.back().split == SourceSplit::Test),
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

std::string_view split_of(const ScenePart& part) { return stored_name(part.scenes[0].split); }

struct SceneJob {
  const SceneSurvey& survey;
  const SceneChecker& check;
  const std::vector<ScenePart>& parts;
  const OutputFolder& out;
  const Manifest& manifest;
  int threads;

  static std::string receipt_name(int64_t part) { return fmt::format("scenes-{:05}", part); }

  std::optional<SceneReceipt> saved(int64_t part) const {
    const std::optional<Json> json = out.read_receipt(receipt_name(part));
    if (!json) return std::nullopt;
    auto receipt = json->get<SceneReceipt>();
    // An image may have been mended without a change of its size.
    if (receipt.stamp != parts[part].stamp || !receipt.problems.empty() ||
        !out.holds(receipt.shard))
      return std::nullopt;
    return receipt;
  }

  SceneReceipt write(int64_t number, Progress& progress) const {
    const ScenePart& part = parts[number];
    std::vector<SceneChecker::Result> results(part.scenes.size());
    for_each_index(std::ssize(results), threads, [&](int64_t i) {
      results[i] = check(part.scenes[i]);
      progress.add(1);
    });
    SceneReceipt receipt{part.stamp};
    ShardWriter shard(manifest.fields);
    for (SceneChecker::Result& result : results) {
      receipt.classes.merge(result.classes);
      if (result.problem.empty()) {
        if (result.is_rotated) ++receipt.rotated;
        std::exchange(result.record, {}).add_to(shard, survey.kind);
      } else {
        receipt.problems.push_back(result.problem);
      }
    }
    if (shard.records() > 0)
      receipt.shard = out.write_shard(shard, split_of(part), fmt::format("{:05}", number));
    out.write_receipt(receipt_name(number), receipt);
    return receipt;
  }
};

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

void finish_scenes(const SceneJob& job, const std::vector<SceneReceipt>& receipts,
                   int64_t max_skipped, const std::string& content) {
  Manifest manifest = job.manifest;
  std::vector<std::string> problems = job.survey.problems;
  std::set<int64_t> present;
  int64_t rotated = 0;
  std::map<std::string_view, bool> is_labelled;
  for (size_t part = 0; part < receipts.size(); ++part) {
    const SceneReceipt& receipt = receipts[part];
    if (receipt.shard.records > 0)
      manifest.splits[std::string(split_of(job.parts[part]))].push_back(receipt.shard);
    std::ranges::copy(receipt.problems, std::back_inserter(problems));
    rotated += receipt.rotated;
    is_labelled[split_of(job.parts[part])] |= !receipt.classes.empty();
    present.insert(receipt.classes.begin(), receipt.classes.end());
  }
  const bool has_masks = job.survey.kind == kSegmentKind;
  report_skipped(job.out, problems, max_skipped,
                 has_masks ? "images and masks" : "images and annotations", "cannot be used");
  for (const ScenePart& part : job.parts) {
    if (manifest.splits[std::string(split_of(part))].empty())
      fail("none of the images for \"{}\" can be used", split_of(part));
  }
  warn_of_absent(job.survey.classes, present);
  for (const auto& [split, has_labels] : is_labelled) {
    if (!has_labels)
      log::warn("no image for \"{}\" has {}", split, has_masks ? "a labelled pixel" : "an object");
  }
  if (rotated > 0) log::info("images rotated upright, as their EXIF data says: {}", rotated);
  std::map<std::string, std::string> attachments{{ClassMap::kFile, job.survey.classes.text()}};
  if (!problems.empty()) attachments[std::string(kSkippedFile)] = skipped_text(problems);
  job.out.finish(manifest, attachments, content);
}

}  // namespace

SourceSplit scene_split(const fs::path& name, const fs::path& folder) {
  std::string own = (fs::absolute(folder) / ".").lexically_normal().parent_path().filename();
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
    order_and_hold_out(survey.scenes, options.val_fraction);
    parts = divide_scenes(survey.scenes);
  });
  std::string stamps = survey.classes.text();
  for (const ScenePart& part : parts) stamps += part.stamp;
  const std::string content = checksum_of(stamps);
  const bool has_masks = survey.kind == kSegmentKind;
  Json request{{"command", has_masks ? "prepare ade20k" : "prepare coco"}};
  if (has_masks) request.update({{"--labels", survey.category_ids}, {"--ignore", survey.ignored}});
  OutputFolder out(options.out, request);
  if (!out.begin_unless_done(content, world)) return;
  if (std::ranges::count(survey.scenes, SourceSplit::Train, &FoundScene::split) == 0 &&
      options.val_fraction != 1)
    log::warn("all sources are named for validation or testing, so there is nothing to train on");

  const Manifest manifest = SceneDataset::manifest_for(survey.kind, survey.category_ids);
  const SceneChecker check(survey);
  const SceneJob job{survey, check, parts, out, manifest, threads};
  const std::vector<SceneReceipt> receipts = share_parts<SceneReceipt>(
      std::ssize(parts), out, world, [&](int64_t part) { return job.saved(part); },
      [&](const std::vector<int64_t>& open, std::map<int64_t, SceneReceipt>& made) {
        int64_t scenes = 0;
        for (const int64_t part : open) scenes += std::ssize(parts[part].scenes);
        Progress progress("checking images", scenes, world.size());
        for (const int64_t part : open) {
          if (!out.failure_announced()) made[part] = job.write(part, progress);
        }
      });
  world.on_root([&] { finish_scenes(job, receipts, options.max_skipped, content); });
}

}  // namespace phasor
