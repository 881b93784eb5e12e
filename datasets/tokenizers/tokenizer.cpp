#include "datasets/tokenizers/tokenizer.h"

#include "datasets/tokenizers/bpe_tokenizer.h"
#include "platform/core/error.h"
#include "platform/core/hub.h"
#include "platform/core/json.h"

namespace phasor {
namespace {

constexpr std::string_view kBytesFormat = "phasor-byte-tokenizer";
constexpr uint64_t kMaxDefinitionBytes = uint64_t{256} << 20;

/// Ids 0 to 255 are bytes, and 256 is the end of text.
class ByteTokenizer : public Tokenizer {
 public:
  std::vector<int32_t> encode(std::string_view text) const override {
    std::vector<int32_t> ids(text.size());
    for (size_t i = 0; i < text.size(); ++i) ids[i] = static_cast<uint8_t>(text[i]);
    return ids;
  }

  std::string decode(std::span<const int32_t> ids) const override {
    std::string text;
    for (const int32_t id : ids) {
      if (id >= 0 && id < kBytes) text += static_cast<char>(id);
      if (id == kBytes) text += "<|endoftext|>";
    }
    return text;
  }

  int64_t vocabulary_size() const override { return kBytes + 1; }
  int32_t end_of_text() const override { return kBytes; }

 private:
  static constexpr int32_t kBytes = 256;
};

}  // namespace

std::string read_tokenizer_definition(std::string_view source) {
  if (source == "bytes") return dump_json({{"format", kBytesFormat}, {"version", 1}}) + "\n";
  fs::path path = is_hub_name(source) ? hub_folder(source, {"tokenizer.json"}) : fs::path(source);
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable)) path /= "tokenizer.json";
  if (!fs::exists(path, unreadable)) {
    fail("{}: no such file; a tokenizer is bytes, a tokenizer.json, its folder, or hf:OWNER/NAME",
         path);
  }
  return read_text_file(path, kMaxDefinitionBytes);
}

std::unique_ptr<Tokenizer> make_tokenizer(const std::string& definition, std::string_view origin) {
  const Json json = parse_json(definition, origin);
  if (!json.contains("format")) return make_bpe_tokenizer(parse_bpe_definition(json, origin));
  check_format(json, kBytesFormat, 1, origin);
  return std::make_unique<ByteTokenizer>();
}

}  // namespace phasor
