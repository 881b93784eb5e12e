#include "datasets/image/readers/parquet_images.h"

#include "datasets/io/parquet_file.h"

#ifdef PHASOR_PARQUET

#include <arrow/util/key_value_metadata.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace phasor {
namespace {

using ParquetType = parquet::Type::type;

/// Hugging Face stores an image as a struct of `bytes` and `path`.
int column_named(const parquet::SchemaDescriptor& schema, const std::string& name,
                 const std::vector<ParquetType>& types, std::string_view what,
                 const fs::path& path) {
  std::vector<std::string> names;
  for (int i = 0; i < schema.num_columns(); ++i) {
    const parquet::ColumnDescriptor& column = *schema.Column(i);
    names.push_back(column.path()->ToDotString());
    if (names.back() != name && names.back() != name + ".bytes") continue;
    const bool repeats = column.max_repetition_level() > 0;
    if (repeats || std::ranges::count(types, column.physical_type()) == 0) {
      fail("{}: expected one {} per row in the column \"{}\", found {}", path, what, name,
           repeats ? "lists" : parquet::TypeToString(column.physical_type()));
    }
    return i;
  }
  fail("{}: expected a column \"{}\", found {}; --{}-field names another", path, name,
       fmt::join(names, ", "), what);
}

int image_column(const parquet::FileMetaData& file, const std::string& name, const fs::path& path) {
  return column_named(*file.schema(), name, {parquet::Type::BYTE_ARRAY}, "image", path);
}

/// None for a null. A string is valid until the next read.
template <class Reader>
std::optional<typename Reader::T> next_value(parquet::ColumnReader& column) {
  typename Reader::T value{};
  int16_t level = 0;
  int64_t present = 0;
  if (static_cast<Reader&>(column).ReadBatch(1, &level, nullptr, &value, &present) == 0) {
    throw parquet::ParquetException("a row group has fewer rows than it claims");
  }
  return present == 0 ? std::nullopt : std::optional(value);
}

std::vector<std::string> huggingface_class_names(const parquet::FileMetaData& file,
                                                 const std::string& field, const fs::path& path) {
  const auto& pairs = file.key_value_metadata();
  const int index = pairs ? pairs->FindKey("huggingface") : -1;
  if (index < 0) return {};
  const Json info = parse_json(pairs->value(index), fmt::format("{}: its metadata", path));
  const auto names = Json::json_pointer("/info/features") / field / "names";
  if (!info.contains(names) || !info[names].is_array()) return {};
  std::vector<std::string> words;
  for (const Json& name : info[names]) {
    words.push_back(name.is_string() ? name.get<std::string>() : dump_json(name));
  }
  return words;
}

/// Reads a file's labels row by row, and numbers those that are strings.
class ParquetLabels {
 public:
  explicit ParquetLabels(Listing& listing) : listing_(&listing) {}

  int32_t next(parquet::ColumnReader& column) {
    if (++rows_ > INT32_MAX) throw parquet::ParquetException("it has more than 2^31 rows");
    const int64_t label = read(column);
    const int64_t count = listing_->words.empty() || listing_->labelled_by_names
                              ? ClassMap::kMostClasses
                              : std::ssize(listing_->words);
    if (label < kNoLabel || label >= count) {
      fail("{}: row {}: expected a class from 0 to {}, found {}", listing_->container.path, rows_,
           count - 1, label);
    }
    return static_cast<int32_t>(label);
  }

 private:
  int64_t read(parquet::ColumnReader& column) {
    if (column.type() == parquet::Type::INT32) {
      return next_value<parquet::Int32Reader>(column).value_or(kNoLabel);
    }
    if (column.type() == parquet::Type::INT64) {
      return next_value<parquet::Int64Reader>(column).value_or(kNoLabel);
    }
    const auto word = next_value<parquet::ByteArrayReader>(column);
    if (!word || word->len == 0) return kNoLabel;
    const auto [found, is_new] =
        numbers_.try_emplace(std::string(std::string_view(*word)), std::ssize(numbers_));
    if (is_new) listing_->words.push_back(found->first);
    return found->second;
  }

  Listing* listing_;
  std::map<std::string, int64_t> numbers_;
  int64_t rows_ = 0;
};

void list_row_groups(Listing& listing, const ImageSourceOptions& options) {
  Container& container = listing.container;
  const auto file = open_parquet(container.path);
  const auto metadata = file->metadata();
  const int images = image_column(*metadata, options.image_field, container.path);
  const int classes =
      column_named(*metadata->schema(), options.label_field,
                   {parquet::Type::INT32, parquet::Type::INT64, parquet::Type::BYTE_ARRAY}, "label",
                   container.path);
  listing.labelled_by_names =
      metadata->schema()->Column(classes)->physical_type() == parquet::Type::BYTE_ARRAY;
  if (!listing.labelled_by_names) {
    listing.words = huggingface_class_names(*metadata, options.label_field, container.path);
  }
  ParquetLabels reader(listing);
  for (int i = 0; i < metadata->num_row_groups(); ++i) {
    const auto group = file->RowGroup(i);
    const int64_t rows = group->metadata()->num_rows();
    if (rows <= 0) continue;
    const auto column = group->Column(classes);
    std::vector<int32_t> labels;
    while (std::ssize(labels) < rows) labels.push_back(reader.next(*column));
    container.add(UnitKind::RowGroup, "",
                  group->metadata()->ColumnChunk(images)->total_uncompressed_size(), i, labels);
  }
}

}  // namespace

void list_parquet(Listing& listing, const ImageSourceOptions& options) {
  Container& container = listing.container;
  reading_parquet(container.path, [&] { list_row_groups(listing, options); });
  const int64_t missing = std::ranges::count(container.labels, kNoLabel);
  if (missing == std::ssize(container.labels)) {
    container.units.clear();
  } else if (missing > 0) {
    fail("{}: row {}: expected a class, as other rows have, found -1 or null", container.path,
         std::ranges::find(container.labels, kNoLabel) - container.labels.begin() + 1);
  }
}

ParquetGroups open_parquet_images(const fs::path& path, const std::string& image_field) {
  const std::shared_ptr<parquet::ParquetFileReader> file =
      reading_parquet(path, [&] { return open_parquet(path); });
  const int images = image_column(*file->metadata(), image_field, path);
  return [=](int64_t index) -> ParquetRows {
    const auto column = reading_parquet(
        path, [&] { return file->RowGroup(static_cast<int>(index))->Column(images); });
    return [path, file, column]() -> std::optional<std::string> {
      const auto bytes =
          reading_parquet(path, [&] { return next_value<parquet::ByteArrayReader>(*column); });
      if (!bytes) return std::nullopt;
      return std::string(std::string_view(*bytes));
    };
  };
}

}  // namespace phasor

#else

namespace phasor {

void list_parquet(Listing& listing, const ImageSourceOptions& /*options*/) {
  refuse_parquet(listing.container.path);
}

ParquetGroups open_parquet_images(const fs::path& path, const std::string& /*image_field*/) {
  refuse_parquet(path);
}

}  // namespace phasor

#endif
