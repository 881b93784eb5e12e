#pragma once

#include <string>
#include <vector>

#include "platform/core/json.h"

namespace phasor {

/// What each class number stands for. It is stored with the data, and with every model of it.
struct ClassMap {
  static constexpr const char* kFile = "classes.json";
  static constexpr int64_t kMostClasses = 1 << 20;

  /// The names of the classes' folders, or their WordNet ids, sorted. Empty where the source only
  /// numbers its classes.
  std::vector<std::string> names;
  /// Display names, one for each class.
  std::vector<std::string> labels;

  /// Labelled by their numbers, unless `labels` says more.
  static ClassMap numbered(int64_t count, std::vector<std::string> labels = {});
  /// Stands in for the classes of a model that was imported without a classifier.
  static ClassMap none() { return numbered(1, {"(no classifier)"}); }
  static ClassMap parse(const std::string& text, const fs::path& origin);
  std::string text() const;

  int64_t count() const { return std::ssize(labels); }
  bool is_none() const { return names.empty() && labels == none().labels; }
  /// A UserError that names the `model`, if these are `none`.
  void require_classifier(const fs::path& model) const;
  /// How `other` is known to differ, in words such as "10 classes, not 100"; empty if it is not.
  std::string difference_from(const ClassMap& other) const;
  /// For each of these classes, the class of `model` that has its name, its label or its number; -1
  /// where that is none. Lists of one length that cannot be told apart by name agree by position.
  std::vector<int64_t> places_in(const ClassMap& model) const;
  /// Whether each class is known by a number alone.
  bool has_only_numbers() const;
};

}  // namespace phasor
