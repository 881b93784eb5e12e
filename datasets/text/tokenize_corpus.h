#pragma once

#include "datasets/prepare/resumable_parts.h"
#include "datasets/text/readers/corpus.h"
#include "datasets/text/token_format.h"
#include "datasets/text/tokenizers/tokenizer.h"

namespace phasor {

/// What all parts of a preparation share.
struct TextJob {
  const OutputFolder* out = nullptr;
  const Tokenizer* tokenizer = nullptr;  ///< May be null if all sources are token files.
  TokenFormat format;
  ReadOptions reading;
  int64_t shard_bytes = 0;
  double val_fraction = 0;
};

/// Tokenizes the parts of a corpus into shards, and returns the shards of each split. Collective.
ShardLists tokenize_corpus(const TextJob& job, const Corpus& corpus, int threads,
                           const Communicator& world);

}  // namespace phasor
