#include "datasets/image/readers/inventory.h"

#include <sys/stat.h>

#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "datasets/image/readers/cifar_idx.h"
#include "datasets/image/readers/parquet_images.h"
#include "datasets/io/archive.h"
#include "datasets/io/progress.h"
#include "datasets/io/threads.h"
#include "datasets/prepare/source_splits.h"
#include "platform/core/error.h"
#include "platform/core/input_file.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

constexpr int64_t kMaxClsBytes = 64;
constexpr std::array kUnlabelled{kNoLabel};

/// A loose file or an archive's member.
struct Entry {
  FileKind kind;
  std::string member;
  int64_t bytes;
  int64_t position;
  /// Gives up to so many of its first bytes, once.
  std::function<std::string(int64_t)> read;
};

/// The numbers in a container's .cls files, by their paths without the extension.
using ClsFiles = std::unordered_map<std::string, int32_t>;

void add_cls(const Entry& entry, const fs::path& path, ClsFiles& numbers) {
  const std::string text(trim(decode_text(entry.read(kMaxClsBytes), path)));
  if (text == "-1") return;
  const std::optional<int32_t> number = parse_class_number(text);
  if (!number) {
    fail("{}: expected a class number below {}, found {:?}", path, ClassMap::kMostClasses, text);
  }
  numbers[std::string(without_extension(entry.member))] = *number;
}

void apply_cls(Container& container, const ClsFiles& numbers) {
  if (numbers.empty()) return;
  std::set<fs::path> folders;
  for (const auto& [stem, number] : numbers) folders.insert(fs::path(stem).parent_path());
  for (const Unit& unit : container.units) {
    const fs::path folder = container.folders[unit.folder];
    if (unit.kind != UnitKind::Image || !folders.contains(folder)) continue;
    const auto found = numbers.find(folder / without_extension(container.file_name(unit)));
    if (found == numbers.end()) {
      fail("{}: expected a .cls file with its class, as its neighbours have, found none",
           container.path_of(unit));
    }
    container.labels[unit.first_label] = found->second;
  }
}

void add_entry(const Entry& entry, Listing& listing, ClsFiles& numbers) {
  Container& container = listing.container;
  const auto add = [&](UnitKind kind, int64_t bytes, std::span<const int32_t> labels) {
    container.add(kind, entry.member, bytes, entry.position, labels);
  };
  if (entry.kind == FileKind::Image) {
    add(UnitKind::Image, entry.bytes, kUnlabelled);
    return;
  }
  const fs::path path = container.path / entry.member;
  const auto whole = [&](int64_t most) {
    if (entry.bytes > most)
      fail("{}: expected at most {} bytes, found {}", path, most, entry.bytes);
    return entry.read(most);
  };
  switch (entry.kind) {
    case FileKind::Archive:
    case FileKind::UnsupportedArchive:
    case FileKind::Parquet:
      if (path.extension() == ".tar" && is_wnid(path.stem().string())) {
        add(UnitKind::ClassTar, entry.bytes, kUnlabelled);
      } else {
        listing.unread.push_back(path);
      }
      break;
    case FileKind::Cifar10:
    case FileKind::Cifar100: {
      const UnitKind kind =
          entry.kind == FileKind::Cifar10 ? UnitKind::Cifar10 : UnitKind::Cifar100;
      add(kind, entry.bytes, PixelFile(kind, whole(kMaxPixelFileBytes), path).cifar_labels());
      break;
    }
    case FileKind::IdxImages: {
      const IdxShape shape = idx_shape(entry.read(kIdxHeadBytes), path);
      add(UnitKind::Idx, shape.images * shape.size.area(), {});
      container.units.back().label_count = static_cast<int32_t>(shape.images);
      break;
    }
    case FileKind::ClassNumber:
      add_cls(entry, path, numbers);
      break;
    case FileKind::CifarPickle:
      listing.side_files.push_back({entry.kind, path, entry.read(1)});
      break;
    default:
      listing.side_files.push_back({entry.kind, path, whole(kMaxSideFileBytes)});
  }
}

void list_archive(Listing& listing) {
  Archive archive(listing.container.path);
  ClsFiles numbers;
  while (const std::optional<ArchiveMember> member = archive.next()) {
    const FileKind kind = kind_of_file(member->name);
    if (kind == FileKind::Other) continue;
    if (member->is_link) {
      fail("{}: expected a file, found a link; unpack the archive",
           listing.container.path / member->name);
    }
    add_entry({kind, member->name, member->bytes, member->index,
               [&](int64_t most) { return archive.read(most); }},
              listing, numbers);
  }
  apply_cls(listing.container, numbers);
}

/// Lists loose files, and notes the archives and Parquet files among them.
class LooseFiles {
 public:
  void add(const ListedFile& file, const fs::path& source) {
    // A file that is named directly counts as found in its folder.
    const fs::path root = file.named_directly ? source.parent_path() : source;
    std::string member = file.path.native().substr(root.native().size());
    member.erase(0, member.find_first_not_of('/'));
    const FileKind kind = kind_of_file(member);
    if (kind == FileKind::Archive || kind == FileKind::Parquet) {
      add_container(kind, file, root, member);
    } else if (kind != FileKind::Other) {
      struct stat status{};
      if (stat(file.path.c_str(), &status) != 0) fail("{}: cannot read this file", file.path);
      const int64_t changed = (status.st_mtim.tv_sec * 1'000'000) + (status.st_mtim.tv_nsec / 1000);
      const size_t index = folder_for(root);
      add_entry({kind, member, status.st_size, changed,
                 [&](int64_t most) { return InputFile(file.path).read_up_to(0, most); }},
                inventory_[index], numbers_[index]);
    } else if (file.named_directly) {
      inventory_[folder_for(root)].unread.push_back(file.path);
    }
  }

  Inventory take() {
    for (const auto& [index, numbers] : numbers_) apply_cls(inventory_[index].container, numbers);
    return std::move(inventory_);
  }

 private:
  size_t folder_for(const fs::path& root) {
    const auto [found, is_new] = folders_.try_emplace(root.native(), inventory_.size());
    if (is_new) inventory_.push_back({Container{ContainerKind::Folder, root}, {folder_name(root)}});
    return found->second;
  }

  void add_container(FileKind kind, const ListedFile& file, const fs::path& root,
                     std::string_view member) {
    std::vector<std::string> place = split(without_extension(member), '/');
    const std::string above = folder_name(root);
    if (!file.named_directly || split_called(to_lower(above))) place.insert(place.begin(), above);
    inventory_.push_back(
        {Container{kind == FileKind::Archive ? ContainerKind::Archive : ContainerKind::Parquet,
                   file.path},
         std::move(place)});
  }

  Inventory inventory_;
  std::map<std::string, size_t> folders_;
  std::map<size_t, ClsFiles> numbers_;
};

}  // namespace

Inventory take_inventory(const ImageSourceOptions& options, const fs::path& out, int threads) {
  LooseFiles loose;
  visit_files(options.sources, out,
              [&](const ListedFile& file, const fs::path& source) { loose.add(file, source); });
  Inventory inventory = loose.take();
  Progress progress("listing sources", std::ssize(inventory), 1);
  for_each_index(std::ssize(inventory), threads, [&](int64_t i) {
    Container& container = inventory[i].container;
    if (container.kind != ContainerKind::Folder) {
      refuse_lfs_pointer(InputFile(container.path).read_up_to(0, 64), container.path);
      container.stamp = stamp_of(container.path);
    }
    if (container.kind == ContainerKind::Archive) list_archive(inventory[i]);
    if (container.kind == ContainerKind::Parquet) list_parquet(inventory[i], options);
    progress.add(1);
  });
  return inventory;
}

std::vector<const SideFile*> side_files_of(const Inventory& inventory, FileKind kind) {
  std::vector<const SideFile*> files;
  for (const Listing& listing : inventory) {
    for (const SideFile& file : listing.side_files) {
      if (file.kind == kind) files.push_back(&file);
    }
  }
  return files;
}

std::vector<std::string> lines_of(const SideFile& file) {
  std::vector<std::string> lines;
  for (const std::string& line : lines_in(decode_text(file.content, file.path))) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines;
}

}  // namespace phasor
