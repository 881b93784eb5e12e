#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "datasets/image/readers/inventory.h"

namespace phasor {

/// The sources, folders and archives that lead to images, and which of them are splits or classes.
class FolderTree {
 public:
  /// By node.
  using Classes = std::map<int, std::string>;

  explicit FolderTree(const Inventory& inventory);

  int node_of(size_t listing, const Unit& unit) const { return nodes_of_[listing][unit.folder]; }
  /// None for what lies beside the splits, and so belongs to none.
  std::optional<SourceSplit> split_of(int node) const { return nodes_[node].split; }
  /// The classes of the nodes of a split that hold unlabelled images. Empty unless there are two or
  /// more classes, or one that is `known`.
  Classes class_folders(SourceSplit split, const std::set<std::string>& known) const;

 private:
  enum class Kind : uint8_t { Source, Folder, File };
  struct Node {
    std::string name;
    Kind kind = Kind::Folder;
    int parent = 0;
    std::vector<int> children;
    /// Images without a label: those directly in it, and all.
    int64_t direct = 0;
    int64_t total = 0;
    std::optional<SourceSplit> split;
    /// The node that is named for that split, or 0.
    int split_node = 0;
    /// Whether that node stands beside another split, which leaves no doubt.
    bool certain = false;
    /// One of several files whose names differ only in digits.
    bool numbered = false;
  };

  int child(int parent, const std::string& name, Kind kind);
  void add(const Listing& listing);
  void find_splits_below(const Node& parent);
  void find_numbered_below(const Node& parent);
  void place_the_rest();
  std::vector<std::string> names_below_split(int node) const;

  /// Node 0 stands above the sources. A parent comes before its children.
  std::vector<Node> nodes_{Node{}};
  std::map<std::tuple<int, std::string, Kind>, int> index_;
  std::vector<std::vector<int>> nodes_of_;  // [listing][folder]
};

}  // namespace phasor
