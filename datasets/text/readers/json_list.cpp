
#include <utility>

#include "datasets/io/annotation_stream.h"
#include "datasets/text/readers/format_readers.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

struct ListedRecord {
  std::string json;
  int64_t line;
  int64_t number;
};

Documents parse_listed(const std::vector<ListedRecord>& records, const fs::path& path,
                       const std::string& key) {
  Documents documents;
  for (const auto& [json, line, number] : records) {
    JsonLine parsed = parse_json_line(json, key, /*may_be_bare=*/true);
    if (!parsed.problem.empty()) fail("{}:{}: record {}: {}", path, line, number, parsed.problem);
    documents.push_back(std::move(parsed.document));
  }
  return documents;
}

class JsonListChunks : public ChunkReader {
 public:
  JsonListChunks(const fs::path& path, ReadOptions options)
      : path_(path), stream_(path, kMaxRecordBytes), options_(std::move(options)) {}

  std::optional<Chunk> next() override {
    std::vector<ListedRecord> records;
    int64_t bytes = 0;
    while (bytes < options_.chunk_bytes) {
      const std::optional<AnnotationText> text = stream_.next();
      if (!text) break;
      records.push_back({std::string(text->json), text->line, text->number});
      bytes += std::ssize(text->json) + 1;
    }
    if (records.empty()) return std::nullopt;
    return Chunk{[all = std::move(records), path = path_, key = options_.text_field] {
                   return parse_listed(all, path, key);
                 },
                 bytes};
  }

  int64_t progress() const override { return stream_.progress(); }

 private:
  fs::path path_;
  AnnotationStream stream_;
  ReadOptions options_;
};

}  // namespace

bool starts_like_json_list(std::string_view head) {
  head = trim(head);
  return head.starts_with('[') || trim(head.substr(0, head.find_first_of("\r\n"))) == "{";
}

bool starts_with_json_document(const fs::path& path, const ReadOptions& options) {
  // A file that cannot be unpacked or decoded is an error, not some other kind of JSON.
  std::string head;
  TextStream(path).read(head, options.chunk_bytes);
  try {
    AnnotationStream stream(path, kMaxRecordBytes);
    const std::optional<AnnotationText> first = stream.next();
    return first && parse_json_line(first->json, options.text_field).problem.empty();
  } catch (const UserError&) {
    return false;
  }
}

std::unique_ptr<ChunkReader> open_json_list(const fs::path& path, const ReadOptions& options) {
  return std::make_unique<JsonListChunks>(path, options);
}

}  // namespace phasor
