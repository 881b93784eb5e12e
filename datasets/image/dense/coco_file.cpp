#include <cmath>

#include "datasets/image/dense/readers.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr uint64_t kMostCocoBytes = uint64_t{2} << 30;

std::string shortened(const Json& value) {
  constexpr size_t kShown = 60;
  if (value.is_null()) return "none";
  const std::string text =
      value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return text.size() > kShown ? text.substr(0, kShown) + "..." : text;
}

/// Some tools write 7.0 for 7.
int64_t whole_number(const Json& record, const char* field) {
  const Json& value = member_or_null(record, field);
  const double number = value.is_number() ? value.get<double>() : 0.5;
  if (std::trunc(number) != number || std::abs(number) >= 0x1p53)
    fail(R"(expected a whole number below 2^53 as "{}", found {})", field, shortened(value));
  return static_cast<int64_t>(number);
}

std::string text_field(const Json& record, const char* field) {
  const Json& value = member_or_null(record, field);
  if (!value.is_string()) fail(R"(expected text as "{}", found {})", field, shortened(value));
  return value.get<std::string>();
}

ObjectAnnotation annotation_of(const Json& record) {
  const Json& numbers = member_or_null(record, "bbox");
  if (!numbers.is_array() || numbers.size() != 4 || !std::ranges::all_of(numbers, &Json::is_number))
    fail(R"(expected [x, y, width, height] as "bbox", found {})", shortened(numbers));
  const Box box{numbers[0].get<double>(), numbers[1].get<double>(), numbers[2].get<double>(),
                numbers[3].get<double>()};
  if (box.width <= 0 || box.height <= 0)
    fail("the box {} is degenerate: it has no width or no height", shortened(numbers));
  const Json& area = member_or_null(record, "area");
  const Json& crowd = member_or_null(record, "iscrowd");
  const bool is_crowd = crowd.is_boolean()
                            ? crowd.get<bool>()
                            : !crowd.is_null() && whole_number(record, "iscrowd") != 0;
  return {box, area.is_number() ? area.get<double>() : box.width * box.height,
          static_cast<double>(whole_number(record, "category_id")), is_crowd ? 1.0 : 0.0};
}

/// Takes the records one at a time as they are parsed, in any order of the three lists.
class CocoReader {
 public:
  explicit CocoReader(fs::path path) : path_(std::move(path)) {}

  bool operator()(int depth, Json::parse_event_t event, const Json& parsed) {
    if (event == Json::parse_event_t::key && depth == 1) {
      list_ = parsed.get<std::string>();
      has_annotations_ = has_annotations_ || list_ == "annotations";
      number_ = 0;
    }
    if (event == Json::parse_event_t::key && depth == 3) return parsed != "segmentation";
    if (event != Json::parse_event_t::object_end || depth == 0) return true;
    if (depth <= 2 && !list_.empty()) take(parsed);
    return depth > 2;
  }

  CocoFile finish(bool may_be_unlabelled) {
    if (may_be_unlabelled && pending_.empty() && file_.problems.empty()) return {};
    if (file_.images.empty() || !has_annotations_ || file_.categories.empty())
      fail(
          R"({}: expected COCO's annotations, an object with the lists "images", "annotations" and "categories")",
          path_);
    for (const Pending& pending : pending_) {
      try {
        attach(pending);
      } catch (const UserError& error) {
        file_.problems.push_back(fmt::format("{}: {}: {}", path_, pending.name, error.what()));
      }
    }
    return std::move(file_);
  }

 private:
  struct Pending {
    std::string name;
    int64_t image;
    ObjectAnnotation object;
  };

  void take(const Json& record) {
    const Json& id = member_or_null(record, "id");
    const std::string name = id.is_null()
                                 ? fmt::format("{}[{}]", list_, number_)
                                 : fmt::format("{}[{}], id {}", list_, number_, shortened(id));
    ++number_;
    try {
      if (list_ == "annotations") {
        pending_.push_back({name, whole_number(record, "image_id"), annotation_of(record)});
      } else if (list_ == "images") {
        take_image(record);
      } else if (list_ == "categories" &&
                 !file_.categories.emplace(whole_number(record, "id"), text_field(record, "name"))
                      .second) {
        fail("another category has this id");
      }
    } catch (const UserError& error) {
      const std::string problem = fmt::format("{}: {}: {}", path_, name, error.what());
      if (list_ != "annotations") throw UserError(problem);
      file_.problems.push_back(problem);
    }
  }

  void take_image(const Json& record) {
    AnnotatedFile item{{.name = text_field(record, "file_name"), .id = whole_number(record, "id")}};
    std::ranges::replace(item.record.name, '\\', '/');
    if (record.contains("height") && record.contains("width"))
      item.size = {whole_number(record, "height"), whole_number(record, "width")};
    if (!places_.emplace(item.record.id, file_.images.size()).second)
      fail("another image has this id");
    file_.images.push_back(std::move(item));
  }

  void attach(const Pending& pending) {
    const auto place = places_.find(pending.image);
    if (place == places_.end())
      fail(R"(it is for the image {}, which is missing from "images")", pending.image);
    const auto category = static_cast<int64_t>(pending.object.label);
    if (!file_.categories.contains(category))
      fail(R"(its category_id {} is out of range: "categories" lacks it)", category);
    AnnotatedFile& item = file_.images[place->second];
    const auto [left, top, width, height] = pending.object.box;
    const bool is_beyond =
        item.size != Extent{} && (left >= static_cast<double>(item.size.columns) ||
                                  top >= static_cast<double>(item.size.rows));
    if (is_beyond || left + width <= 0 || top + height <= 0)
      fail("the box [{},{},{},{}] is degenerate: it lies outside {}", left, top, width, height,
           item.record.name);
    if (std::ssize(item.record.objects) == kMostObjects)
      fail("{} already has {} objects, which is the most", item.record.name, kMostObjects);
    item.record.objects.push_back(pending.object);
  }

  fs::path path_;
  std::string list_;
  int64_t number_ = 0;
  bool has_annotations_ = false;
  CocoFile file_;
  std::map<int64_t, size_t> places_;  // of the images, by id
  std::vector<Pending> pending_;
};

}  // namespace

CocoFile read_coco_file(const fs::path& path, bool may_be_unlabelled) {
  CocoReader reader(path);
  parse_json(read_text_file(path, kMostCocoBytes), path.string(), std::ref(reader));
  return reader.finish(may_be_unlabelled);
}

}  // namespace phasor
