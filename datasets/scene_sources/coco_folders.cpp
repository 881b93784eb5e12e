#include "datasets/scene_sources/coco_folders.h"

#include <fmt/ranges.h>

#include "datasets/scene_sources/coco_file.h"
#include "datasets/sources/file_names.h"
#include "datasets/sources/listing.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// By whether they are for validation. COCO's captions and keypoints lie beside its instances.
std::map<bool, fs::path> annotation_files(const std::vector<fs::path>& sources,
                                          const fs::path& out) {
  std::vector<ListedFile> files;
  visit_files(sources, out, [&](ListedFile file, const fs::path& /*source*/) {
    if (file.named_directly || to_lower(file.path.extension().string()) == ".json")
      files.push_back(std::move(file));
  });
  const auto is_instances = [](const ListedFile& file) {
    return to_lower(file.path.filename().string()).starts_with("instances");
  };
  if (std::ranges::any_of(files, is_instances))
    std::erase_if(
        files, [&](const ListedFile& file) { return !file.named_directly && !is_instances(file); });
  std::map<bool, fs::path> chosen;
  for (const ListedFile& file : files) {
    const fs::path whole = fs::absolute(file.path).lexically_normal();
    const std::optional<bool> by_name = is_named_held_out(file.name);
    // The folder of a file that was named may be called val, too.
    const std::optional<bool> is_held_out =
        file.named_directly
            ? std::optional(
                  is_named_held_out(whole.parent_path().filename() / file.name).value_or(!by_name))
            : by_name;
    if (!is_held_out) {
      log::info("{} is named for testing, and is left out", file.path);
    } else if (const auto [first, is_new] = chosen.emplace(*is_held_out, file.path); !is_new) {
      fail(
          "{} and {} are both for {}; name one file for training, and one with \"val\" in its name",
          first->second, file.path, *is_held_out ? "validation" : "training");
    }
  }
  if (chosen.empty())
    fail("{}: expected COCO's annotations as a .json file, found none", sources.at(0));
  return chosen;
}

/// For annotations/instances_val2017.json, that may be val2017 or images/val2017.
fs::path image_folder(const fs::path& file, const CocoFile& content, const fs::path& given) {
  constexpr size_t kTried = 100;
  const std::string stem = file.stem().string();
  const std::string own = stem.substr(stem.rfind('_') + 1);
  const fs::path beside = fs::absolute(file).lexically_normal().parent_path();
  std::vector<fs::path> folders;
  for (const fs::path& root :
       given.empty() ? std::vector{beside, beside.parent_path()} : std::vector{given})
    folders.insert(folders.end(), {root / own, root / "images" / own, root / "images", root});
  for (const fs::path& folder : folders) {
    for (const FoundScene& scene :
         std::span(content.images).first(std::min(kTried, content.images.size()))) {
      std::error_code missing;
      if (fs::is_regular_file(file_named(folder, scene.record.name), missing)) return folder;
    }
  }
  std::string advice = "; name their folder with --images";
  for (const fs::path& folder : folders) {
    std::string remark = letter_case_remark(folder / content.images[0].record.name);
    if (!remark.empty()) advice = std::move(remark);
  }
  fail("{}: its images, such as {}, are in none of {}{}", file, content.images[0].record.name,
       fmt::join(folders, ", "), advice);
}

void number_classes(const std::map<int64_t, std::string>& categories, SceneSurvey& survey) {
  if (std::ssize(categories) > ClassMap::kMostClasses)
    fail("expected at most {} categories, found {}", ClassMap::kMostClasses, categories.size());
  for (const auto& [id, name] : categories) {
    survey.category_ids.push_back(id);
    survey.classes.names.push_back(name);
  }
  survey.classes.labels = survey.classes.names;
  for (FoundScene& scene : survey.scenes) {
    for (SceneObject& object : scene.record.objects) {
      object.label = static_cast<double>(
          std::ranges::lower_bound(survey.category_ids, static_cast<int64_t>(object.label)) -
          survey.category_ids.begin());
    }
  }
}

}  // namespace

SceneSurvey survey_coco(const std::vector<fs::path>& sources, const fs::path& images,
                        const fs::path& out) {
  SceneSurvey survey{kDetectKind};
  std::map<int64_t, std::string> categories;
  for (const auto& [is_held_out, file] : annotation_files(sources, out)) {
    CocoFile content = read_coco_file(file);
    for (const auto& [id, name] : content.categories) {
      const std::string& before = categories.emplace(id, name).first->second;
      if (before != name)
        fail(R"({}: the category {} is "{}" here, and "{}" for training)", file, id, name, before);
    }
    std::ranges::move(content.problems, std::back_inserter(survey.problems));
    const fs::path folder = image_folder(file, content, images);
    for (FoundScene& scene : content.images) {
      scene.image = file_named(folder, scene.record.name);
      scene.is_held_out = is_held_out;
      if (std::error_code missing; fs::is_regular_file(scene.image, missing)) {
        survey.scenes.push_back(std::move(scene));
      } else {
        survey.problems.push_back(
            fmt::format("{}: the image {}, which has {} annotations, is missing: there is no {}{}",
                        file, scene.record.id, scene.record.objects.size(), scene.image,
                        letter_case_remark(scene.image)));
      }
    }
  }
  number_classes(categories, survey);
  return survey;
}

}  // namespace phasor
