#include "launch/tasks/image/class_match.h"

#include "launch/tasks/stored_vision.h"

namespace phasor {

std::vector<int64_t> match_classes(const ImageDataset& data, const std::string& split,
                                   const StoredModel& stored, const Config& config) {
  const ClassMap& ours = data.classes();
  const ClassMap theirs = classes_of(stored);
  std::vector<int64_t> places = ours.places_in(theirs);
  if (const auto lost = std::ranges::find(places, -1); lost != places.end()) {
    const auto& words = ours.names.empty() ? ours.labels : ours.names;
    config.refuse("data.path",
                  fmt::format("has the class {:?}, which is none of the {} classes of {}",
                              words[lost - places.begin()], theirs.count(), stored.folder));
  }
  if (!ours.has_only_numbers() || ours.count() == theirs.count()) return places;
  // Numbers that leave none out may count other classes. With gaps they can only be the model's.
  const std::vector<int64_t> present = data.classes_in(split);
  if (std::ranges::max(places) < std::ssize(present)) {
    config.refuse("data.path", fmt::format("has {} as in {}, and their numbers do not say which "
                                           "they are; name the folders as the model's classes",
                                           ours.difference_from(theirs), stored.folder));
  }
  for (int64_t own = 0; own < ours.count(); ++own) {
    if (!std::ranges::binary_search(present, own)) places[own] = -1;
  }
  return places;
}

}  // namespace phasor
