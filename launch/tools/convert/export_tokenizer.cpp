#include <array>

#include "datasets/text/tokenizers/bpe_definition.h"
#include "datasets/text/tokenizers/definition_json.h"
#include "datasets/video/chat/chat_template.h"
#include "launch/tools/convert/export.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

Json byte_vocabulary(const Tokenizer& tokenizer) {
  Json vocabulary;
  for (int byte = 0; byte < 0x100; ++byte) {
    const std::string name = character_text(kByteCharacters.at(byte));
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
  const Json added = special_token_entry(tokenizer.end_of_text(), end_of_text);
  return {{"version", "1.0"},
          {"added_tokens", Json::array({added})},
          {"pre_tokenizer", byte_level},
          {"decoder", byte_level},
          {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}}};
}

}  // namespace

Json write_hf_tokenizer(const fs::path& folder, const std::string& definition,
                        const Tokenizer& tokenizer, const Chat* chat, int64_t max_length) {
  const auto name_of = [&](int32_t id) { return tokenizer.decode(std::array{id}); };
  const int32_t between = tokenizer.end_of_text();
  if (parse_json(definition, "tokenizer.json").contains("model")) {
    write_file_atomically(folder / "tokenizer.json", definition);
  } else {
    write_json(folder / "tokenizer.json", bytes_as_bpe(tokenizer, name_of(between)));
  }
  const int32_t begin = tokenizer.token_named(kBeginOfText).value_or(between);
  const int32_t end =
      chat != nullptr ? chat->end_of_reply() : tokenizer.token_named("</s>").value_or(between);
  // This class takes tokenizer.json as it is, where GPT2Tokenizer would impose GPT-2's splitting.
  Json config{{"tokenizer_class", "PreTrainedTokenizerFast"},
              {"bos_token", name_of(begin)},
              {"eos_token", name_of(end)},
              {"model_max_length", max_length},
              {"model_input_names", Json::array({"input_ids", "attention_mask"})},
              {"clean_up_tokenization_spaces", false}};
  if (chat != nullptr) config["chat_template"] = write_chat_template(*chat);
  write_json(folder / "tokenizer_config.json", config);
  return {{"bos_token_id", begin},
          {"eos_token_id", end == between ? Json(end) : Json::array({end, between})}};
}

}  // namespace phasor
