#include "datasets/image/readers/catalog.h"

#include <algorithm>

#include "datasets/io/bytes.h"

namespace phasor {

void Container::add(UnitKind unit_kind, std::string_view member, int64_t bytes, int64_t position,
                    std::span<const int32_t> unit_labels) {
  const size_t slash = member.rfind('/');
  const std::string_view folder = member.substr(0, slash == std::string_view::npos ? 0 : slash);
  if (folders.empty() || folders.back() != folder) folders.emplace_back(folder);
  units.push_back({.bytes = bytes,
                   .position = position,
                   .name = std::ssize(file_names),
                   .folder = static_cast<int32_t>(folders.size() - 1),
                   .kind = unit_kind});
  file_names.append(member.substr(slash + 1)).push_back('\0');
  set_labels(units.back(), unit_labels);
}

void Container::set_labels(Unit& unit, std::span<const int32_t> unit_labels) {
  unit.first_label = static_cast<int32_t>(labels.size());
  unit.label_count = static_cast<int32_t>(unit_labels.size());
  labels.insert(labels.end(), unit_labels.begin(), unit_labels.end());
}

fs::path Container::path_of(const Unit& unit) const {
  return kind == ContainerKind::Parquet ? path : path / folders[unit.folder] / file_name(unit);
}

bool Catalog::has(SourceSplit split) const {
  return std::ranges::any_of(containers, [&](const Container& container) {
    return std::ranges::find(container.units, split, &Unit::split) != container.units.end();
  });
}

int64_t Catalog::bytes() const {
  int64_t total = 0;
  for (const Container& container : containers) {
    for (const Unit& unit : container.units) total += unit.bytes;
  }
  return total;
}

Json pack_catalog(const Catalog& catalog) {
  Json packed{{"names", catalog.classes.names}, {"labels", catalog.classes.labels}};
  Json& containers = packed["containers"];
  for (const auto& [kind, path, stamp, units, folders, file_names, labels] : catalog.containers)
    containers.push_back(
        {kind, path.native(), stamp, bytes_of(units), folders, file_names, bytes_of(labels)});
  return packed;
}

Catalog unpack_catalog(const Json& packed) {
  Catalog catalog;
  packed.at("names").get_to(catalog.classes.names);
  packed.at("labels").get_to(catalog.classes.labels);
  for (const Json& fields : packed.at("containers")) {
    const auto text = [&](size_t i) { return fields[i].get<std::string>(); };
    catalog.containers.push_back(
        {fields[0].get<ContainerKind>(), text(1), text(2), numbers_in<Unit>(text(3)),
         fields[4].get<std::vector<std::string>>(), text(5), numbers_in<int32_t>(text(6))});
  }
  return catalog;
}

}  // namespace phasor
