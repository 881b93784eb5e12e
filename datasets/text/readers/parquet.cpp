#include "datasets/io/parquet_file.h"
#include "datasets/text/readers/format_readers.h"
#include "platform/core/unicode.h"

#ifdef PHASOR_PARQUET

#include <fmt/ranges.h>

#include <array>

namespace phasor {
namespace {

int find_column(const parquet::SchemaDescriptor& schema, const std::string& name,
                const fs::path& path) {
  std::vector<std::string> names;
  for (int i = 0; i < schema.num_columns(); ++i) {
    const parquet::ColumnDescriptor& column = *schema.Column(i);
    names.push_back(column.path()->ToDotString());
    if (names.back() != name) continue;
    if (column.physical_type() != parquet::Type::BYTE_ARRAY || column.max_repetition_level() > 0) {
      fail("{}: expected strings in the column \"{}\", found {}", path, name,
           column.max_repetition_level() > 0 ? "lists"
                                             : parquet::TypeToString(column.physical_type()));
    }
    return i;
  }
  fail("{}: expected a column \"{}\" of strings, found {}; --text-field names another", path, name,
       fmt::join(names, ", "));
}

class ParquetChunks : public ChunkReader {
 public:
  ParquetChunks(const Piece& piece, const ReadOptions& options)
      : piece_(piece),
        chunk_bytes_(options.chunk_bytes),
        file_(open_parquet(path())),
        column_(find_column(*file_->metadata()->schema(), options.text_field, path())),
        next_group_(static_cast<int>(piece.first)) {
    for (int i = 0; i < next_group_; ++i) rows_ += file_->metadata()->RowGroup(i)->num_rows();
  }

  std::optional<Chunk> next() override {
    auto documents = std::make_shared<Documents>();
    const int64_t first_row = rows_;
    const int64_t before = bytes_;
    reading_parquet(path(), [&] {
      while (bytes_ - before < chunk_bytes_ && has_rows()) read_rows(*documents);
    });
    if (documents->empty()) return std::nullopt;
    const auto check = [documents, first_row, source = piece_.source] {
      for (int64_t i = 0; i < std::ssize(*documents); ++i) {
        if (find_invalid_utf8((*documents)[i]) == std::string_view::npos) continue;
        require_utf8((*documents)[i],
                     fmt::format("{}: row {}", source->file.path, first_row + i + 1));
      }
      return std::move(*documents);
    };
    return Chunk{check, bytes_ - before};
  }

  int64_t progress() const override { return bytes_; }

 private:
  static constexpr int kRowsAtOnce = 16;

  const fs::path& path() const { return piece_.source->file.path; }

  bool has_rows() {
    while (!reader_ || !reader_->HasNext()) {
      if (reader_ && rows_ != group_end_) {
        throw parquet::ParquetException("a row group has another number of rows than it claims");
      }
      if (next_group_ == piece_.end) return false;
      group_ = file_->RowGroup(next_group_++);
      group_end_ = rows_ + group_->metadata()->num_rows();
      if (group_end_ == rows_) continue;
      reader_ = std::static_pointer_cast<parquet::ByteArrayReader>(group_->Column(column_));
    }
    return true;
  }

  void read_rows(Documents& documents) {
    std::array<int16_t, kRowsAtOnce> levels{};
    std::array<parquet::ByteArray, kRowsAtOnce> values{};
    int64_t present = 0;
    const int64_t rows =
        reader_->ReadBatch(kRowsAtOnce, levels.data(), nullptr, values.data(), &present);
    if (rows == 0) throw parquet::ParquetException("a page holds no rows");
    for (int64_t row = 0, value = 0; row < rows; ++row) {
      const bool is_null = levels.at(row) < reader_->descr()->max_definition_level();
      documents.emplace_back(is_null ? std::string_view() : std::string_view(values.at(value++)));
      bytes_ += std::ssize(documents.back()) + 4;  // As the file counts it, with the length.
    }
    rows_ += rows;
  }

  Piece piece_;
  int64_t chunk_bytes_;
  std::unique_ptr<parquet::ParquetFileReader> file_;
  int column_;
  int next_group_;
  std::shared_ptr<parquet::RowGroupReader> group_;
  std::shared_ptr<parquet::ByteArrayReader> reader_;
  int64_t rows_ = 0;
  int64_t group_end_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

SourceFacts inspect_parquet(const fs::path& path, const ReadOptions& options) {
  return reading_parquet(path, [&] {
    const std::shared_ptr<parquet::FileMetaData> metadata = open_parquet(path)->metadata();
    const int column = find_column(*metadata->schema(), options.text_field, path);
    SourceFacts facts{SourceFormat::Parquet};
    for (int i = 0; i < metadata->num_row_groups(); ++i) {
      const auto group = metadata->RowGroup(i);
      facts.unit_bytes.push_back(group->ColumnChunk(column)->total_uncompressed_size());
    }
    return facts;
  });
}

std::unique_ptr<ChunkReader> read_parquet(const Piece& piece, const ReadOptions& options) {
  return reading_parquet(piece.source->file.path,
                         [&] { return std::make_unique<ParquetChunks>(piece, options); });
}

}  // namespace phasor

#else

namespace phasor {

SourceFacts inspect_parquet(const fs::path& path, const ReadOptions& /*options*/) {
  refuse_parquet(path);
}

std::unique_ptr<ChunkReader> read_parquet(const Piece& piece, const ReadOptions& /*options*/) {
  refuse_parquet(piece.source->file.path);
}

}  // namespace phasor

#endif
