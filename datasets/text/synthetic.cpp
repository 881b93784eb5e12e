#include "datasets/text/synthetic.h"

#include <algorithm>

#include "datasets/prepare/options.h"
#include "datasets/prepare/output_folder.h"
#include "datasets/text/token_format.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "platform/core/error.h"
#include "platform/core/random.h"

namespace phasor {
namespace {

constexpr int kLetters = 16;
constexpr int kWordLength = 4;
constexpr int kWordsPerDocument = 100;
constexpr int64_t kDocumentsPerShard = 50'000;
constexpr int64_t kMaxDocuments = 10'000'000;
constexpr int64_t kTrainPerVal = 50;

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

void write_synthetic(const SyntheticOptions& options) {
  OutputFolder out(options.out, {{"command", "prepare synthetic"},
                                 {"--seed", options.seed},
                                 {"--documents", options.documents}});
  if (!out.begin_unless_done("")) return;
  const std::string definition = read_tokenizer_definition("bytes");
  const std::unique_ptr<Tokenizer> tokenizer = make_tokenizer(definition, "bytes");
  const TokenFormat format{tokenizer->vocabulary_size(), tokenizer->end_of_text()};
  Manifest manifest = format.manifest();
  out.write_drawn(
      manifest, options.documents, kTrainPerVal, kDocumentsPerShard,
      RandomKey(options.seed).with("synthetic text"),
      [&](ShardWriter& shard, int64_t, RandomKey key) {
        shard.add({{TokenFormat::kField, format.document(tokenizer->encode(document(key)))}});
      });
  out.finish(manifest, {{std::string(TokenFormat::kTokenizerFile), definition}}, "");
}

}  // namespace

void prepare_synthetic(const SyntheticOptions& options, const Communicator& world) {
  check_range("--documents", options.documents, 1, kMaxDocuments);
  world.on_root([&] { write_synthetic(options); });
}

}  // namespace phasor
