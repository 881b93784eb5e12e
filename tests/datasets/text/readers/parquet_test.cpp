#ifdef PHASOR_PARQUET

#include <arrow/io/file.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "tests/datasets/sample_text.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

using parquet::Repetition;
using parquet::Type;

/// Columns whose name ends in "count" hold integers. The one called `text_column` holds the
/// documents, with null for an empty one, in row groups of 25.
void write_parquet(const fs::path& path, const Texts& columns, const Texts& documents,
                   std::string_view text_column = "text") {
  parquet::schema::NodeVector fields;
  for (const std::string& name : columns) {
    fields.push_back(parquet::schema::PrimitiveNode::Make(
        name, Repetition::OPTIONAL, name.ends_with("count") ? Type::INT64 : Type::BYTE_ARRAY));
  }
  const auto schema = std::static_pointer_cast<parquet::schema::GroupNode>(
      parquet::schema::GroupNode::Make("schema", Repetition::REQUIRED, fields));
  create_folder(path.parent_path());
  const auto file = parquet::ParquetFileWriter::Open(
      arrow::io::FileOutputStream::Open(path.string()).ValueOrDie(), schema);
  for (size_t first = 0; first < documents.size(); first += 25) {
    parquet::RowGroupWriter* group = file->AppendRowGroup();
    for (const std::string& name : columns) {
      parquet::ColumnWriter* column = group->NextColumn();
      for (size_t i = first; i < std::min(first + 25, documents.size()); ++i) {
        const int16_t present = documents[i].empty() ? 0 : 1;
        const int64_t number = 3;
        const parquet::ByteArray text(name == text_column ? std::string_view(documents[i]) : "no");
        if (name.ends_with("count")) {
          static_cast<parquet::Int64Writer*>(column)->WriteBatch(1, &present, nullptr, &number);
        } else {
          static_cast<parquet::ByteArrayWriter*>(column)->WriteBatch(1, &present, nullptr, &text);
        }
      }
    }
  }
  file->Close();
}

}  // namespace

TEST_CASE("Parquet's text is found by name, whatever the other columns", "[datasets][sources]") {
  const Folder folder;
  Texts first = random_documents(90);
  const Texts second = random_documents(30);
  first[5] = "";
  write_parquet(folder / "source/0.parquet", {"text", "id", "token_count"}, first);
  write_parquet(folder / "source/1.PARQUET", {"word_count", "date", "text"}, second);
  write_parquet(folder / "source/2.parquet", {"text"}, {});
  first.erase(first.begin() + 5);
  first.insert(first.end(), second.begin(), second.end());
  for (const int64_t shard_bytes : {0, 1024, 6000}) {
    PrepareTextOptions options =
        options_for(folder / "source", folder / std::to_string(shard_bytes));
    options.shard_bytes = shard_bytes;
    prepare_text(options);
    CHECK(stored_documents(options.out) == first);
  }
}

TEST_CASE("Every Parquet file is checked before the first is read", "[datasets][sources]") {
  const Folder folder;
  const Texts documents = random_documents(30);
  write_parquet(folder / "source/0.parquet", {"text"}, documents);
  const fs::path last = folder / "source/1.parquet";
  PrepareTextOptions options = options_for(folder / "source", folder / "data");
  SECTION("without text") {
    write_parquet(last, {"id", "content"}, documents, "content");
    REQUIRE_REFUSED(prepare_text(options),
                    "1.parquet: expected a column \"text\" of strings, found id, content");
  }
  SECTION("with numbers for text") {
    write_parquet(last, {"count"}, documents);
    options = {.sources = {last}, .out = options.out, .text_field = "count"};
    REQUIRE_REFUSED(prepare_text(options), "expected strings in the column \"count\", found INT64");
  }
  SECTION("truncated") {
    write_parquet(last, {"text"}, documents);
    fs::resize_file(last, fs::file_size(last) / 2);
    REQUIRE_REFUSED(prepare_text(options), "1.parquet: not a readable Parquet file");
  }
  CHECK_FALSE(fs::exists(folder / "data"));
}

TEST_CASE("Invalid UTF-8 in Parquet is named by its row", "[datasets][sources]") {
  const Folder folder;
  Texts documents = random_documents(90);
  documents[76] = "caf\xE9";
  write_parquet(folder / "a.parquet", {"text"}, documents);
  PrepareTextOptions options = options_for(folder / "a.parquet", folder / "data");
  options.shard_bytes = 4096;
  REQUIRE_REFUSED(prepare_text(options), "a.parquet: row 77: invalid UTF-8");
}

}  // namespace phasor::test

#endif
