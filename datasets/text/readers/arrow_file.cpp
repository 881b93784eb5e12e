#include "datasets/text/readers/format_readers.h"
#include "platform/core/error.h"

#ifdef PHASOR_PARQUET
#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/align_util.h>
#include <fmt/ranges.h>

#include "platform/core/input_file.h"
#include "platform/core/text.h"
#endif

namespace phasor {

#ifdef PHASOR_PARQUET

namespace {

std::string_view string_at(const arrow::Array& column, int64_t row) {
  if (column.IsNull(row)) return {};
  switch (column.type_id()) {
    case arrow::Type::STRING:
      return dynamic_cast<const arrow::StringArray&>(column).GetView(row);
    case arrow::Type::LARGE_STRING:
      return dynamic_cast<const arrow::LargeStringArray&>(column).GetView(row);
    case arrow::Type::STRING_VIEW:
      return dynamic_cast<const arrow::StringViewArray&>(column).GetView(row);
    default:
      const auto& coded = dynamic_cast<const arrow::DictionaryArray&>(column);
      return string_at(*coded.dictionary(), coded.GetValueIndex(row));
  }
}

class ArrowChunks : public ChunkReader {
 public:
  ArrowChunks(fs::path path, const ReadOptions& options)
      : path_(std::move(path)), chunk_bytes_(options.chunk_bytes) {
    const bool has_footer = InputFile(path_).read_up_to(0, 6) == "ARROW1";
    // Mapped, so that the other columns are never read.
    const auto bytes =
        take(arrow::io::MemoryMappedFile::Open(path_.string(), arrow::io::FileMode::READ));
    arrow::ipc::IpcReadOptions reading;
    reading.use_threads = false;
    if (has_footer) {
      file_ = take(arrow::ipc::RecordBatchFileReader::Open(bytes, reading));
    } else {
      stream_ = take(arrow::ipc::RecordBatchStreamReader::Open(bytes, reading));
    }
    find_text_column(*(has_footer ? file_->schema() : stream_->schema()), options.text_field);
  }

  std::optional<Chunk> next() override {
    Documents documents;
    for (const int64_t before = bytes_; bytes_ - before < chunk_bytes_ && has_rows(); ++row_) {
      documents.emplace_back(string_at(*texts_, row_));
      bytes_ += std::ssize(documents.back()) + 4;  // As the file counts it, with the offset.
    }
    if (documents.empty()) return std::nullopt;
    return ready_chunk(std::move(documents));
  }

  int64_t progress() const override { return bytes_; }

 private:
  void check(const arrow::Status& status) const {
    if (status.ok()) return;
    fail("{}: not a readable Arrow file after {} batches of rows; is it truncated or damaged? ({})",
         path_, batches_, split(trim(status.message()), '\n').front());
  }

  template <class T>
  T take(arrow::Result<T> result) const {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }

  void find_text_column(const arrow::Schema& schema, const std::string& name) {
    column_ = schema.GetFieldIndex(name);
    if (column_ < 0) {
      fail("{}: expected one column \"{}\" of strings, found {}; --text-field names another", path_,
           name, fmt::join(schema.field_names(), ", "));
    }
    const arrow::DataType* type = schema.field(column_)->type().get();
    if (const auto* coded = dynamic_cast<const arrow::DictionaryType*>(type))
      type = coded->value_type().get();
    if (!arrow::is_string(type->id()) && type->id() != arrow::Type::STRING_VIEW)
      fail("{}: expected strings in the column \"{}\", found {}", path_, name, type->ToString());
  }

  std::shared_ptr<arrow::RecordBatch> next_batch() {
    if (stream_) return take(stream_->Next());
    if (batches_ == file_->num_record_batches()) return nullptr;
    return take(file_->ReadRecordBatch(batches_));
  }

  bool has_rows() {
    while (!texts_ || row_ == texts_->length()) {
      const std::shared_ptr<arrow::RecordBatch> batch = next_batch();
      if (!batch) return false;
      check(batch->Validate());
      // A mapped buffer lies wherever the file puts it.
      texts_ = take(arrow::util::EnsureAlignment(
          batch->column(column_), arrow::util::kValueAlignment, arrow::default_memory_pool()));
      check(texts_->ValidateFull());  // The offsets, and that the strings are UTF-8.
      row_ = 0;
      ++batches_;
    }
    return true;
  }

  fs::path path_;
  int64_t chunk_bytes_;
  /// One of the two.
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  std::shared_ptr<arrow::RecordBatchReader> stream_;
  int column_ = 0;
  int batches_ = 0;
  std::shared_ptr<arrow::Array> texts_;
  int64_t row_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<ChunkReader> open_arrow(const fs::path& path, const ReadOptions& options) {
  return std::make_unique<ArrowChunks>(path, options);
}

#else

std::unique_ptr<ChunkReader> open_arrow(const fs::path& path, const ReadOptions& /*options*/) {
  fail("{}: this build reads no Arrow files; build with -DPHASOR_PARQUET=ON", path);
}

#endif

}  // namespace phasor
