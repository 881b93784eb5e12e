#include "datasets/image/readers/catalog.h"

#include <algorithm>

#include "datasets/io/packing.h"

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

std::string pack_catalog(const Catalog& catalog) {
  std::string out;
  put_texts(out, catalog.classes.names);
  put_texts(out, catalog.classes.labels);
  for (const Container& container : catalog.containers) {
    put_number(out, static_cast<int64_t>(container.kind));
    put_text(out, container.path.native());
    put_text(out, container.stamp);
    put_text(out, bytes_of(container.units));
    put_texts(out, container.folders);
    put_text(out, container.file_names);
    put_text(out, bytes_of(container.labels));
  }
  return out;
}

Catalog unpack_catalog(std::string_view bytes) {
  Unpacker in{bytes};
  Catalog catalog;
  catalog.classes.names = in.texts();
  catalog.classes.labels = in.texts();
  while (!in.rest.empty()) {
    Container& container = catalog.containers.emplace_back();
    container.kind = static_cast<ContainerKind>(in.number());
    container.path = in.text();
    container.stamp = in.text();
    container.units = in.array<Unit>();
    container.folders = in.texts();
    container.file_names = in.text();
    container.labels = in.array<int32_t>();
  }
  return catalog;
}

}  // namespace phasor
