#include "datasets/text/synthetic.h"

#include <algorithm>

#include "datasets/shards/output_folder.h"
#include "datasets/text/token_format.h"
#include "datasets/tokenizers/tokenizer.h"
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
  const OutputFolder out(options.out, {{"command", "prepare synthetic"},
                                       {"--seed", options.seed},
                                       {"--documents", options.documents}});
  if (out.check("")) return;
  out.begin();
  const std::string definition = read_tokenizer_definition("bytes");
  const std::unique_ptr<Tokenizer> tokenizer = make_tokenizer(definition, "bytes");
  const TokenFormat format{tokenizer->vocabulary_size(), tokenizer->end_of_text()};
  Manifest manifest = format.manifest();
  for (auto& [split, shards] : manifest.splits) {
    const int64_t count =
        split == "val" ? (options.documents + kTrainPerVal - 1) / kTrainPerVal : options.documents;
    const RandomKey key = RandomKey(options.seed).with("synthetic text").with(split);
    for (int64_t first = 0; first < count; first += kDocumentsPerShard) {
      ShardWriter shard(manifest.fields);
      for (int64_t i = first; i < std::min(count, first + kDocumentsPerShard); ++i) {
        shard.add(
            {{TokenFormat::kField, format.document(tokenizer->encode(document(key.with(i))))}});
      }
      shards.push_back(out.write_shard(shard, split, fmt::format("{:05}", shards.size())));
    }
  }
  out.finish(manifest, {{std::string(TokenFormat::kTokenizerFile), definition}}, "");
}

}  // namespace

void prepare_synthetic(const SyntheticOptions& options, const Communicator& world) {
  if (options.documents < 1 || options.documents > kMaxDocuments) {
    fail("--documents: expected 1 to {}, found {}", kMaxDocuments, options.documents);
  }
  world.on_root([&] { write_synthetic(options); });
}

}  // namespace phasor
