#include "datasets/text/readers/formats.h"

#include <initializer_list>

#include "datasets/io/byte_stream.h"
#include "datasets/io/file_names.h"
#include "datasets/text/readers/format_readers.h"
#include "platform/core/error.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

bool is_named_as_table(const fs::path& path) { return has_extension(path, {".csv", ".tsv"}); }

/// What Hugging Face's `save_to_disk` and `map` leave beside the data.
bool is_companion(const fs::path& path) {
  const std::string name = to_lower(path.filename().string());
  return name == "dataset_dict.json" || name == "dataset_info.json" || name == "state.json" ||
         (name.starts_with("cache-") && name.ends_with(".arrow"));
}

bool is_binary(std::string_view head) {
  return head.starts_with("%PDF-") || head.find('\0') != std::string_view::npos;
}

/// The facts of a file that is one unit.
SourceFacts whole_file(SourceFormat format, const fs::path& path, char delimiter = 0) {
  return {.format = format,
          .unit_bytes = {static_cast<int64_t>(fs::file_size(path))},
          .delimiter = delimiter};
}

SourceFacts recognise_json(const ListedFile& file, std::string_view head,
                           const ReadOptions& options, int64_t unit_bytes) {
  if (!starts_like_json_list(head)) return inspect_json_lines(file.path, options, unit_bytes);
  if (const auto first = open_json_list(file.path, options)->next()) first->decode();
  return whole_file(SourceFormat::JsonList, file.path);
}

/// Tells the formats apart that are made of text. `head` is the start of that text.
SourceFacts recognise_text(const ListedFile& file, std::string_view head,
                           const ReadOptions& options, int64_t unit_bytes) {
  const std::string extension = extension_of(file.path);
  const bool is_table = is_named_as_table(file.path);
  const bool is_json = is_named_as_json(file.path);
  const bool is_prose = is_named_as_text(file.path);
  if (is_binary(head)) {
    if (!file.named_directly && !is_prose && !is_json && !is_table) return {};
    fail(
        "{}: expected text, JSON, CSV, Parquet, Arrow or tokens, found binary data (an archive, or "
        "UTF-16 without a byte order mark?)",
        file.path);
  }
  if (is_table) {
    const char usual = extension == ".csv" ? ',' : '\t';
    const std::optional<char> delimiter = delimiter_for(head, options.text_field, usual);
    if (!delimiter && !file.named_directly) return {};
    open_table(file.path, delimiter.value_or(usual), options)->next();
    return whole_file(SourceFormat::Table, file.path, delimiter.value_or(usual));
  }
  if (is_json && (file.named_directly || extension != ".json"))
    return recognise_json(file, head, options, unit_bytes);
  if ((is_json || (!is_prose && head.starts_with('{'))) &&
      starts_with_json_document(file.path, options)) {
    return recognise_json(file, head, options, unit_bytes);
  }
  return is_json ? SourceFacts{} : inspect_text_file(file.path);
}

SourceFacts recognise(const ListedFile& file, const ReadOptions& options, int64_t unit_bytes) {
  const std::string extension = extension_of(file.path);
  std::string head;
  ByteStream stream(file.path);
  stream.read(head, 4096);
  refuse_lfs_pointer(head, file.path);
  if (has_extension(file.path, {".xz", ".bz2", ".lz4"}) &&
      (is_named_as_json(file.path.stem()) || is_named_as_text(file.path.stem()) ||
       is_named_as_table(file.path.stem()))) {
    fail("{}: expected gzip or zstd compression, found {}; unpack this file", file.path, extension);
  }
  if (head.starts_with("MMIDIDX")) return {SourceFormat::Companion};
  if (!file.named_directly && is_companion(file.path)) return {SourceFormat::Companion};
  const bool parquet = extension == ".parquet" || (head.starts_with("PAR1") && is_binary(head));
  const bool arrow = has_extension(file.path, {".arrow", ".arrows", ".feather", ".ipc"});
  const bool tokens = has_extension(file.path, {".bin", ".npy"});
  if (stream.compressed() && (parquet || arrow || tokens)) {
    fail("{}: only text, JSON and CSV may be compressed; unpack this file", file.path);
  }
  if (parquet) return inspect_parquet(file.path, options);
  if (arrow) {
    open_arrow(file.path, options);
    return whole_file(SourceFormat::Arrow, file.path);
  }
  if (tokens) return inspect_token_file(file.path, options);
  return recognise_text(file, decode_text(head, file.path, BadBytes::Replace), options, unit_bytes);
}

}  // namespace

SourceFacts inspect_source(const ListedFile& file, const ReadOptions& options, int64_t unit_bytes) {
  SourceFacts facts = recognise(file, options, unit_bytes);
  if (facts.format != SourceFormat::LeftOut && facts.format != SourceFormat::Companion)
    facts.stamp += stamp_of(file.path);
  return facts;
}

std::unique_ptr<ChunkReader> read_piece(const Piece& piece, const ReadOptions& options) {
  switch (piece.source->facts.format) {
    case SourceFormat::JsonLines:
      return read_json_lines(piece, options);
    case SourceFormat::JsonList:
      return open_json_list(piece.source->file.path, options);
    case SourceFormat::Table:
      return open_table(piece.source->file.path, piece.source->facts.delimiter, options);
    case SourceFormat::Arrow:
      return open_arrow(piece.source->file.path, options);
    case SourceFormat::Parquet:
      return read_parquet(piece, options);
    case SourceFormat::Tokens:
      return read_token_file(piece, options);
    default:
      return read_text_chunks(piece);
  }
}

}  // namespace phasor
