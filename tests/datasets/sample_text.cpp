#include "tests/datasets/sample_text.h"

#include <zlib.h>
#include <zstd.h>

#include <array>
#include <fstream>
#include <random>

#include "datasets/io/bytes.h"
#include "datasets/shards/dataset.h"

namespace phasor::test {

Texts random_documents(int count, int most_words) {
  constexpr std::array kWords{" phase", " angle", "\n",      " \"quoted\"", " größer",
                              " 位置",  " 🙂",    " rotary", ", the",       " back\\slash"};
  std::mt19937 random(count);
  Texts documents;
  for (int i = 0; i < count; ++i) {
    std::string& text = documents.emplace_back(std::to_string(i));
    for (size_t words = random() % most_words + 1; words > 0; --words) {
      text += kWords.at(random() % kWords.size());
    }
  }
  return documents;
}

std::string json_lines(const Texts& documents) {
  std::string lines;
  for (const std::string& text : documents) {
    lines += Json{{"id", 7}, {"meta", {{"text", "not this"}}}, {"text", text}}.dump() + "\n";
  }
  return lines;
}

std::string gzip(std::string_view bytes) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::vector<Bytef> input(bytes.begin(), bytes.end());
  std::vector<Bytef> output(deflateBound(&stream, bytes.size()));
  stream.next_in = input.data();
  stream.avail_in = input.size();
  stream.next_out = output.data();
  stream.avail_out = output.size();
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  deflateEnd(&stream);
  return {output.begin(), output.end() - stream.avail_out};
}

std::string zstd(std::string_view bytes) {
  std::string output(ZSTD_compressBound(bytes.size()), '\0');
  output.resize(ZSTD_compress(output.data(), output.size(), bytes.data(), bytes.size(), 1));
  return output;
}

PrepareTextOptions options_for(const fs::path& source, const fs::path& out) {
  return {.sources = {source}, .out = out, .val_fraction = 0};
}

std::vector<std::vector<int32_t>> stored_tokens(const fs::path& folder, std::string_view split) {
  const Dataset dataset(folder);
  const FieldReader tokens = dataset.field(split, "tokens");
  const auto width = static_cast<size_t>(value_bytes(tokens.type()));
  std::vector<std::vector<int32_t>> records(tokens.record_count());
  for (int64_t index = 0; index < tokens.record_count(); ++index) {
    const std::string bytes = tokens.record(index);
    for (size_t i = 0; i < bytes.size() / width; ++i) {
      records[index].push_back(width == 2 ? number_at<uint16_t>(bytes, i)
                                          : number_at<int32_t>(bytes, i));
    }
  }
  return records;
}

Texts stored_documents(const fs::path& folder, std::string_view split) {
  Texts documents;
  for (const std::vector<int32_t>& ids : stored_tokens(folder, split)) {
    REQUIRE(ids.at(0) == 256);
    documents.emplace_back(ids.begin() + 1, ids.end());
  }
  return documents;
}

std::map<std::string, std::string> files_in(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    files[entry.path().filename()] = read_file(entry.path(), uint64_t{1} << 30);
  }
  return files;
}

void flip_byte(const fs::path& path, int64_t offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(offset).get();
  REQUIRE(file.seekp(offset).put(static_cast<char>(byte ^ 1)).good());
}

}  // namespace phasor::test
