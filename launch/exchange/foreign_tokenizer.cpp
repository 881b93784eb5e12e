#include "launch/exchange/foreign_tokenizer.h"

#include <array>

#include "platform/core/json.h"

namespace phasor {
namespace {

// Byte-level BPE names each byte by a visible character: itself, or the next from U+0100 on.
Json byte_vocabulary(const Tokenizer& tokenizer) {
  Json vocabulary;
  int spare = 0x100;
  for (int byte = 0; byte < 0x100; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int code = visible ? byte : spare++;
    const std::string name = code < 0x80 ? std::string{static_cast<char>(code)}
                                         : std::string{static_cast<char>(0xC0 | (code >> 6)),
                                                       static_cast<char>(0x80 | (code & 0x3F))};
    vocabulary[name] = tokenizer.encode(std::string{static_cast<char>(byte)}).at(0);
  }
  return vocabulary;
}

// Our bytes tokenizer is a byte-level BPE without merges.
Json bytes_as_bpe(const Tokenizer& tokenizer, const std::string& end_of_text) {
  Json vocabulary = byte_vocabulary(tokenizer);
  vocabulary[end_of_text] = tokenizer.end_of_text();
  const Json byte_level{{"type", "ByteLevel"},
                        {"add_prefix_space", false},
                        {"trim_offsets", false},
                        {"use_regex", true}};
  const Json added{{"id", tokenizer.end_of_text()},
                   {"content", end_of_text},
                   {"special", true},
                   {"single_word", false},
                   {"lstrip", false},
                   {"rstrip", false},
                   {"normalized", false}};
  return {{"version", "1.0"},
          {"added_tokens", Json::array({added})},
          {"pre_tokenizer", byte_level},
          {"decoder", byte_level},
          {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}}};
}

}  // namespace

void write_foreign_tokenizer(const fs::path& folder, const std::string& definition,
                             const Tokenizer& tokenizer, int64_t max_length) {
  const std::string end_of_text = tokenizer.decode(std::array{tokenizer.end_of_text()});
  if (parse_json(definition, "tokenizer.json").contains("model")) {
    write_file_atomically(folder / "tokenizer.json", definition);
  } else {
    write_json(folder / "tokenizer.json", bytes_as_bpe(tokenizer, end_of_text));
  }
  // This class takes tokenizer.json as it is, where GPT2Tokenizer would impose GPT-2's splitting.
  write_json(folder / "tokenizer_config.json",
             {{"tokenizer_class", "PreTrainedTokenizerFast"},
              {"bos_token", end_of_text},
              {"eos_token", end_of_text},
              {"model_max_length", max_length},
              {"model_input_names", Json::array({"input_ids", "attention_mask"})},
              {"clean_up_tokenization_spaces", false}});
}

}  // namespace phasor
