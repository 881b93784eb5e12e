#include "datasets/text/tokenizers/tokenizer.h"

#include "datasets/text/tokenizers/bpe_definition.h"
#include "platform/core/error.h"
#include "platform/core/hub.h"
#include "platform/core/json.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr std::string_view kBytesFormat = "phasor-byte-tokenizer";
constexpr uint64_t kMaxDefinitionBytes = uint64_t{256} << 20;

/// Ids 0 to 255 are bytes, and 256 is the end of text.
class ByteTokenizer : public Tokenizer {
 public:
  std::vector<int32_t> encode_at(TextPlace /*place*/, std::string_view text) const override {
    std::vector<int32_t> ids(text.size());
    for (size_t i = 0; i < text.size(); ++i) ids[i] = static_cast<uint8_t>(text[i]);
    return ids;
  }

  std::string decode(std::span<const int32_t> ids) const override {
    std::string text;
    for (const int32_t id : ids) {
      if (id >= 0 && id < kBytes) text += static_cast<char>(id);
      if (id == kBytes) text += kEndName;
    }
    return text;
  }

  int64_t vocabulary_size() const override { return kBytes + 1; }
  int32_t end_of_text() const override { return kBytes; }
  bool ends_text(int32_t id) const override { return id == kBytes; }
  std::optional<int32_t> token_named(std::string_view name) const override {
    return name == kEndName ? std::optional(kBytes) : std::nullopt;
  }

 private:
  static constexpr int32_t kBytes = 256;
  static constexpr std::string_view kEndName = "<|endoftext|>";
};

/// Null if there is none.
Json tokenizer_config_beside(std::string_view source, const fs::path& model) {
  constexpr const char* kFile = "tokenizer_config.json";
  const std::optional<fs::path> path =
      is_hub_name(source) ? optional_hub_file(source, kFile) : model.parent_path() / kFile;
  std::error_code unreadable;
  return path && fs::exists(*path, unreadable) ? read_json(*path) : Json();
}

}  // namespace

std::string read_tokenizer_definition(std::string_view source) {
  if (source == "bytes") return dump_json({{"format", kBytesFormat}, {"version", 1}}) + "\n";
  const std::vector<std::string> names{"tokenizer.json", "tokenizer.model"};
  fs::path path = is_hub_name(source) ? hub_folder_with_any(source, names) : fs::path(source);
  std::error_code unreadable;
  const auto exists = [&](const fs::path& file) { return fs::exists(file, unreadable); };
  if (fs::is_directory(path, unreadable))
    path /= !exists(path / names[0]) && exists(path / names[1]) ? names[1] : names[0];
  if (!exists(path)) {
    fail(
        "{}: no such file; a tokenizer is bytes, a tokenizer.json or tokenizer.model, its folder, "
        "or hf:OWNER/NAME",
        path);
  }
  if (to_lower(path.extension().string()) != ".model")
    return read_text_file(path, kMaxDefinitionBytes);
  return dump_json(convert_sentencepiece_model(path, tokenizer_config_beside(source, path))) + "\n";
}

std::unique_ptr<Tokenizer> make_tokenizer(const std::string& definition, std::string_view origin) {
  const Json json = parse_json(definition, origin);
  if (!json.contains("format")) return make_bpe_tokenizer(parse_bpe_definition(json, origin));
  check_format(json, kBytesFormat, 1, origin);
  return std::make_unique<ByteTokenizer>();
}

}  // namespace phasor
