#include <algorithm>

#include "datasets/text/readers/format_readers.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

#ifdef PHASOR_PARQUET
#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>
#include <fmt/ranges.h>

#include "datasets/io/text_stream.h"
#include "platform/core/terminal.h"
#endif

namespace phasor {
namespace {

bool names_column(std::string_view cell, std::string_view column) {
  std::string name(cell);
  std::erase(name, '"');
  return to_lower(trim(name)) == to_lower(column);
}

}  // namespace

#ifdef PHASOR_PARQUET

namespace {

constexpr int64_t kMaxHeaderBytes = int64_t{64} << 10;

class TableChunks : public ChunkReader {
 public:
  TableChunks(const fs::path& path, char delimiter, const ReadOptions& options)
      : path_(path), stream_(path), chunk_bytes_(options.chunk_bytes) {
    format_.delimiter = delimiter;
    format_.invalid_row_handler = [](const arrow::csv::InvalidRow& row) {
      return row.text.find_first_not_of(" \t\x1A") == std::string_view::npos
                 ? arrow::csv::InvalidRowResult::Skip
                 : arrow::csv::InvalidRowResult::Error;
    };
    read_more(kMaxHeaderBytes);
    std::vector<std::string> names;
    if (const auto header = parse(1)) {
      check(header->VisitLastRow(collect(names)));
      columns_ = header->num_cols();
    }
    auto found = std::ranges::find(names, options.text_field);
    if (found == names.end()) {
      found = std::ranges::find_if(
          names, [&](const std::string& name) { return names_column(name, options.text_field); });
    }
    if (found == names.end()) {
      fail(
          "{}: expected a column \"{}\" in the first row, found {:.200}; --text-field names "
          "another",
          path, options.text_field, fmt::to_string(fmt::join(names, ", ")));
    }
    column_ = static_cast<int32_t>(found - names.begin());
  }

  std::optional<Chunk> next() override {
    const auto rows = parse(arrow::csv::kMaxParserNumRows);
    if (!rows) return std::nullopt;
    Documents documents;
    check(rows->VisitColumn(column_, collect(documents)));
    for (std::string& document : documents) unify_line_ends(document);
    return ready_chunk(std::move(documents));
  }

  int64_t progress() const override { return stream_.progress(); }

 private:
  using CellVisitor = std::function<arrow::Status(const uint8_t*, uint32_t, bool)>;

  static CellVisitor collect(std::vector<std::string>& cells) {
    return [&cells](const uint8_t* data, uint32_t size, bool /*quoted*/) {
      cells.emplace_back(reinterpret_cast<const char*>(data), size);
      return arrow::Status::OK();
    };
  }

  void check(const arrow::Status& status) const {
    if (!status.ok()) fail("{}: {:.200}", path_, escaped(status.message()));
  }

  void read_more(int64_t bytes) {
    drained_ = !stream_.read(buffer_, bytes);
    // Arrow's ParseFinal would take the end of the file for a missing quote.
    if (drained_) buffer_ += '\n';
  }

  /// Up to `most` rows, and null at the end.
  std::unique_ptr<arrow::csv::BlockParser> parse(int32_t most) {
    while (true) {
      auto parser = std::make_unique<arrow::csv::BlockParser>(format_, columns_, row_, most);
      uint32_t used = 0;
      check(parser->Parse(buffer_, &used));
      buffer_.erase(0, used);
      row_ += parser->total_num_rows();
      if (parser->num_rows() > 0) return parser;
      if (used > 0) continue;
      if (drained_ && buffer_.empty()) return nullptr;
      if (drained_ || buffer_.size() > kMaxRecordBytes) {
        fail("{}: row {} does not end{}: a quote is not closed, or the file is truncated", path_,
             row_, drained_ ? "" : " within 256 MiB");
      }
      read_more(std::max(chunk_bytes_, std::ssize(buffer_)));
    }
  }

  fs::path path_;
  TextStream stream_;
  int64_t chunk_bytes_;
  arrow::csv::ParseOptions format_;
  std::string buffer_;
  bool drained_ = false;
  int32_t columns_ = -1;
  int32_t column_ = 0;
  int64_t row_ = 1;
};

}  // namespace

std::unique_ptr<ChunkReader> open_table(const fs::path& path, char delimiter,
                                        const ReadOptions& options) {
  return std::make_unique<TableChunks>(path, delimiter, options);
}

#else

std::unique_ptr<ChunkReader> open_table(const fs::path& path, char /*delimiter*/,
                                        const ReadOptions& /*options*/) {
  fail("{}: this build reads no CSV or TSV; build with -DPHASOR_PARQUET=ON", path);
}

#endif

std::optional<char> delimiter_for(std::string_view head, std::string_view column, char usual) {
  head.remove_prefix(std::min(head.find_first_not_of("\r\n"), head.size()));
  const std::string_view header = head.substr(0, head.find_first_of("\r\n"));
  for (const char delimiter : {usual, ',', '\t', ';', '|'}) {
    const std::vector<std::string> cells = split(header, delimiter);
    const auto is_it = [&](const std::string& cell) { return names_column(cell, column); };
    if (std::ranges::any_of(cells, is_it)) return delimiter;
  }
  return std::nullopt;
}

}  // namespace phasor
