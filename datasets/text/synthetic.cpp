#include "datasets/text/synthetic.h"

#include "datasets/prepare/options.h"
#include "datasets/prepare/synthetic.h"
#include "datasets/text/token_format.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "platform/core/error.h"
#include "platform/core/random.h"

namespace phasor {
namespace {

constexpr int kLetters = 16;
constexpr int kWordLength = 4;
constexpr int kWordsPerDocument = 100;

std::string document(const RandomKey& key) {
  std::string text;
  for (int word = 0; word < kWordsPerDocument; ++word) {
    std::string letters;
    uint64_t bits = key.bits(word);
    for (int i = 0; i < kWordLength; ++i, bits /= kLetters) {
      letters += static_cast<char>('a' + (bits % kLetters));
    }
    text += fmt::format("{0}={0} ", letters);
  }
  return text;
}

}  // namespace

void prepare_synthetic(const SyntheticOptions& options, const Communicator& world) {
  check_range("--documents", options.documents, 1, 10'000'000);
  const std::string definition = read_tokenizer_definition("bytes");
  const std::unique_ptr<Tokenizer> tokenizer = make_tokenizer(definition, "bytes");
  const TokenFormat format{tokenizer->vocabulary_size(), tokenizer->end_of_text()};
  SyntheticData data{.manifest = format.manifest(),
                     .train_records = options.documents,
                     .train_per_val = 50,
                     .records_per_shard = 50'000,
                     .key = RandomKey(options.seed).with("synthetic text")};
  data.request = {{"command", "prepare synthetic"},
                  {"--seed", options.seed},
                  {"--documents", options.documents}};
  data.attachments[std::string(TokenFormat::kTokenizerFile)] = definition;
  data.add_record = [&](ShardWriter& shard, int64_t, RandomKey key) {
    shard.add({{TokenFormat::kField, format.document(tokenizer->encode(document(key)))}});
  };
  write_synthetic(options.out, std::move(data), world);
}

}  // namespace phasor
