#include <algorithm>

#include "datasets/image/readers/folder_tree.h"
#include "datasets/image/readers/scan.h"
#include "datasets/prepare/source_splits.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// Labels what names its own class: n01440764.tar, x_n01440764.JPEG, and Parquet's strings.
ClassNames take_own_names(Inventory& inventory) {
  ClassNames names;
  for (Listing& listing : inventory) {
    Container& container = listing.container;
    for (const Unit& unit : container.units) {
      const std::string_view stem = without_extension(container.file_name(unit));
      const std::string last_word(stem.substr(stem.rfind('_') + 1));
      for (int32_t& label : container.labels_of(unit)) {
        if (listing.labelled_by_names) label = names.label_for(listing.words[label]);
        if (label == kNoLabel && is_wnid(last_word)) label = names.label_for(last_word);
      }
    }
  }
  return names;
}

class LabelAssigner {
 public:
  LabelAssigner(Inventory& inventory, LabelTable given, ImageNetFacts& imagenet)
      : inventory_(&inventory),
        given_(std::move(given)),
        imagenet_(&imagenet),
        names_(take_own_names(inventory)),
        tree_(inventory) {}

  ClassNames run() {
    assign_splits();
    find_class_folders();
    for (const SourceSplit split : kSourceSplits) {
      if (folders_[split].empty()) {
        label_from_tables(split);
      } else {
        label_from_folders(split);
      }
      settle_unlabelled(split);
    }
    report_unused_rows();
    return std::move(names_);
  }

 private:
  struct Item {
    Container* container;
    Unit* unit;
    int node;

    int32_t& label() const { return container->labels[unit->first_label]; }
    bool unlabelled() const { return unit->kind == UnitKind::Image && label() == kNoLabel; }
    fs::path path() const { return container->path_of(*unit); }
  };
  using Test = std::function<bool(const Item&)>;
  struct Count {
    int64_t all = 0;
    FileList unlabelled;
  };

  static Test in(SourceSplit split) {
    return [split](const Item& item) { return item.unit->split == split; };
  }

  void for_each(SourceSplit split, const std::function<void(const Item&)>& visit) {
    for (size_t i = 0; i < inventory_->size(); ++i) {
      Container& container = (*inventory_)[i].container;
      for (Unit& unit : container.units) {
        if (unit.split == split) visit({&container, &unit, tree_.node_of(i, unit)});
      }
    }
  }

  void leave_out(std::string_view why, const Test& test) {
    FileList tally;
    for (size_t i = 0; i < inventory_->size(); ++i) {
      Container& container = (*inventory_)[i].container;
      std::erase_if(container.units, [&](Unit unit) {
        if (!test({&container, &unit, tree_.node_of(i, unit)})) return false;
        if (unit.kind != UnitKind::RowGroup || unit.first_label == 0)
          tally.add(container.path_of(unit));
        return true;
      });
    }
    tally.warn_left_out(why);
  }

  Count count(SourceSplit split) {
    Count found;
    for_each(split, [&](const Item& item) {
      found.all += item.unit->label_count;
      if (item.unlabelled()) found.unlabelled.add(item.path());
    });
    return found;
  }

  std::optional<SourceSplit> split_of(const Item& item) const {
    const UnitKind kind = item.unit->kind;
    if (kind == UnitKind::Cifar10 || kind == UnitKind::Cifar100 || kind == UnitKind::Idx) {
      if (const auto split = image_split_in(item.container->file_name(*item.unit))) return split;
      if (kind == UnitKind::Cifar10) return SourceSplit::Train;
    }
    return tree_.split_of(item.node);
  }

  void assign_splits() {
    leave_out("as beside the splits", [&](const Item& item) { return !split_of(item); });
    for_each(SourceSplit::Train, [&](const Item& item) { item.unit->split = *split_of(item); });
  }

  void find_class_folders() {
    std::set<std::string> known(names_.all().begin(), names_.all().end());
    for (const auto& [wnid, words] : imagenet_->synsets) known.insert(wnid);
    std::set<SourceSplit> listed;
    for (const SourceSplit split : kSourceSplits) {
      folders_[split] = tree_.class_folders(split, known);
      for (const auto& [node, name] : folders_[split]) known.insert(name);
      for_each(split, [&](const Item& item) {
        if (given_.rows.empty() || listed.contains(split) || !item.unlabelled()) return;
        if (given_.find(item.path()) != nullptr) listed.insert(split);
      });
    }
    // A table that no flat split needs was given because the folders are not the classes.
    if (std::ranges::any_of(listed, [&](SourceSplit split) { return folders_[split].empty(); }))
      return;
    for (const SourceSplit split : listed) folders_[split].clear();
  }

  void label_from_folders(SourceSplit split) {
    const FolderTree::Classes& folders = folders_[split];
    for_each(split, [&](const Item& item) {
      const auto found = folders.find(item.node);
      if (item.unlabelled() && found != folders.end())
        item.label() = names_.label_for(found->second);
    });
  }

  void label_from_tables(SourceSplit split) {
    const std::set<std::string> exact(names_.all().begin(), names_.all().end());
    std::map<std::string, std::string> spellings;
    for (const std::string& name : exact) spellings.emplace(to_lower(name), name);
    const auto label_for = [&](const std::string& name) {
      const auto known = spellings.find(to_lower(name));
      return names_.label_for(exact.contains(name) || known == spellings.end() ? name
                                                                               : known->second);
    };
    const LabelTable* used = nullptr;
    for_each(split, [&](const Item& item) {
      for (LabelTable* table : {&given_, &imagenet_->validation}) {
        LabelTable::Row* row = item.unlabelled() ? table->find(item.path()) : nullptr;
        if (row == nullptr) continue;
        if (std::exchange(row->used, true) && table == &given_) {
          fail(
              "{}: line {}: expected the name of one image, but it fits {} and another; give "
              "their folders too",
              table->origin, row->line, item.path());
        }
        item.label() = label_for(row->name_of_class);
        used = table;
      }
    });
    if (used == nullptr) return;
    if (const FileList missing = count(split).unlabelled; missing.count > 0) {
      fail("{}: expected a class for every image of a split, found none for {}", used->origin,
           missing.text());
    }
  }

  void settle_unlabelled(SourceSplit split) {
    const Count found = count(split);
    if (found.unlabelled.count == 0) return;
    if (2 * found.unlabelled.count < found.all) {
      leave_out("as in no class",
                [&](const Item& item) { return item.unit->split == split && item.unlabelled(); });
    } else if (split == SourceSplit::Test &&
               count(SourceSplit::Train).all + count(SourceSplit::Val).all > 0) {
      leave_out("as a test split without labels", in(split));
    } else {
      fail("expected a class for each {} image, found none for {}; {}", split_in_words(split),
           found.unlabelled.text(),
           given_.rows.empty()
               ? "sort them into a folder per class, pass --labels with a table of names and "
                 "classes, or for ImageNet add the devkit or LOC_val_solution.csv to the sources"
               : fmt::format("{} does not name them in its first column", given_.origin));
    }
  }

  void report_unused_rows() const {
    int64_t used = 0;
    std::set<int64_t> unused;
    for (const auto& [image, row] : given_.rows) {
      if (row.used) ++used;
      if (!row.used && row.line > 1) unused.insert(row.line);
    }
    if (used == 0 && !given_.rows.empty()) {
      fail("{}: expected the names of images that have no class yet, found none", given_.origin);
    }
    if (unused.empty()) return;
    log::warn("{}: rows that label no image: {}, the first on line {}", given_.origin,
              unused.size(), *unused.begin());
  }

  Inventory* inventory_;
  LabelTable given_;
  ImageNetFacts* imagenet_;
  ClassNames names_;
  FolderTree tree_;
  std::map<SourceSplit, FolderTree::Classes> folders_;
};

}  // namespace

ClassNames label_images(Inventory& inventory, LabelTable given, ImageNetFacts& imagenet) {
  return LabelAssigner(inventory, std::move(given), imagenet).run();
}

}  // namespace phasor
