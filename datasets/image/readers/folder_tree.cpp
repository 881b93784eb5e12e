#include "datasets/image/readers/folder_tree.h"

#include "datasets/io/file_names.h"
#include "datasets/prepare/source_splits.h"
#include "platform/core/text.h"

namespace phasor {

FolderTree::FolderTree(const Inventory& inventory) {
  for (const Listing& listing : inventory) add(listing);
  for (size_t i = nodes_.size() - 1; i > 0; --i) {
    nodes_[i].total += nodes_[i].direct;
    nodes_[nodes_[i].parent].total += nodes_[i].total;
  }
  for (const Node& node : nodes_) {
    find_splits_below(node);
    find_numbered_below(node);
  }
  place_the_rest();
}

int FolderTree::child(int parent, const std::string& name, Kind kind) {
  const auto [found, is_new] = index_.try_emplace({parent, name, kind}, nodes_.size());
  if (is_new) {
    nodes_.push_back({name, kind, parent});
    nodes_[parent].children.push_back(found->second);
  }
  return found->second;
}

void FolderTree::add(const Listing& listing) {
  const Container& container = listing.container;
  std::vector<int>& nodes = nodes_of_.emplace_back(container.folders.size());
  if (container.units.empty()) return;
  int top = 0;
  for (size_t i = 0; i < listing.place.size(); ++i) {
    const bool is_file = container.kind != ContainerKind::Folder && i + 1 == listing.place.size();
    top = child(top, listing.place[i], is_file ? Kind::File : i == 0 ? Kind::Source : Kind::Folder);
  }
  for (const Unit& unit : container.units) {
    int& node = nodes[unit.folder];
    if (node == 0) {
      node = top;
      for (const std::string& name : split(container.folders[unit.folder], '/')) {
        if (!name.empty() && name != ".") node = child(node, name, Kind::Folder);
      }
    }
    if (unit.kind == UnitKind::Image && container.labels[unit.first_label] == kNoLabel) {
      ++nodes_[node].direct;
    }
  }
}

// CIFAR-100 has a class called "train", and ImageNet "bullet_train" and "test_tube". So a name is
// not enough: its siblings decide.
void FolderTree::find_splits_below(const Node& parent) {
  std::set<SourceSplit> named;
  std::set<SourceSplit> named_exactly;
  int64_t majority = 0;
  bool any_without_images = false;
  for (const int index : parent.children) {
    const Node& node = nodes_[index];
    const std::optional<SourceSplit> mark = image_split_in(node.name);
    majority += mark ? 1 : -1;
    if (!mark) continue;
    named.insert(*mark);
    if (split_called(to_lower(node.name))) named_exactly.insert(*mark);
    any_without_images = any_without_images || node.direct == 0;
  }
  const bool are_splits =
      majority > 0 || (any_without_images && (majority == 0 || named_exactly.size() > 1));
  for (const int index : parent.children) {
    Node& node = nodes_[index];
    node.split = parent.split;
    node.split_node = parent.split_node;
    node.certain = parent.certain;
    const std::optional<SourceSplit> mark = image_split_in(node.name);
    const bool could_be_class = node.kind == Kind::Folder || node.direct > 0;
    const bool overruled = parent.certain && (node.direct > 0 || named.size() < 2);
    if (!mark || (could_be_class && !are_splits) || overruled) continue;
    node.split = mark;
    node.split_node = index;
    node.certain = named.size() > 1;
  }
}

void FolderTree::find_numbered_below(const Node& parent) {
  std::map<std::string, std::vector<int>> series;
  for (const int index : parent.children) {
    std::string name = nodes_[index].name;
    if (nodes_[index].kind != Kind::File || is_wnid(name)) continue;
    std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
    series[name].push_back(index);
  }
  for (const auto& [name, files] : series) {
    for (const int index : files) nodes_[index].numbered = files.size() > 1;
  }
}

// Images that no name assigns to a split go to training, unless their source has a training split.
void FolderTree::place_the_rest() {
  std::vector<int> source(nodes_.size());
  std::set<int> sources_with_training;
  std::set<int> holders_of_splits;
  for (int i = 1; i < std::ssize(nodes_); ++i) {
    const Node& node = nodes_[i];
    source[i] = node.parent == 0 ? i : source[node.parent];
    if (node.split == SourceSplit::Train) sources_with_training.insert(source[i]);
    if (node.split_node == i) holders_of_splits.insert(node.parent);
  }
  for (int i = 1; i < std::ssize(nodes_); ++i) {
    if (nodes_[i].split || sources_with_training.contains(source[i])) continue;
    if (!holders_of_splits.contains(i)) nodes_[i].split = SourceSplit::Train;
  }
}

std::vector<std::string> FolderTree::names_below_split(int node) const {
  std::vector<std::string> names;
  for (int at = node; at != nodes_[node].split_node; at = nodes_[at].parent) {
    const Node& here = nodes_[at];
    // A source or an archive can be a class only if most of its images lie directly in it.
    if (here.kind == Kind::Folder || (2 * here.direct > here.total && !here.numbered)) {
      names.insert(names.begin(), composed_name(here.name));
    }
  }
  return names;
}

FolderTree::Classes FolderTree::class_folders(SourceSplit split,
                                              const std::set<std::string>& known) const {
  std::map<int, std::vector<std::string>> paths;
  for (int i = 1; i < std::ssize(nodes_); ++i) {
    if (nodes_[i].split == split && nodes_[i].direct > 0) paths[i] = names_below_split(i);
  }
  // A folder that all share is a wrapper.
  for (size_t depth = 0;; ++depth) {
    Classes classes;
    std::set<std::string> names;
    for (const auto& [node, path] : paths) {
      if (depth < path.size()) names.insert(classes[node] = path[depth]);
    }
    if (names.size() != 1 || known.contains(*names.begin())) return classes;
  }
}

}  // namespace phasor
