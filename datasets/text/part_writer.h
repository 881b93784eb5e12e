#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "datasets/io/progress.h"
#include "datasets/prepare/output_folder.h"
#include "datasets/text/hold_out.h"
#include "datasets/text/readers/corpus.h"
#include "datasets/text/token_format.h"
#include "datasets/text/tokenizers/tokenizer.h"

namespace phasor {

/// How far a part has come. It is saved after each shard.
struct Receipt {
  /// A checksum of the part's sources. Where it has changed, the part starts again.
  std::string sources;
  HoldOut hold_out;
  int64_t chunks = 0;
  bool finished = false;
  int64_t empty_documents = 0;
  Census census;
  ShardLists shards;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Receipt, sources, hold_out, chunks, finished, empty_documents,
                                   census, shards)

/// What all parts of a preparation share.
struct TextJob {
  const OutputFolder* out = nullptr;
  const Tokenizer* tokenizer = nullptr;  ///< May be null if all sources are token files.
  TokenFormat format;
  ReadOptions reading;
  int64_t shard_bytes = 0;
  double val_fraction = 0;
};

/// The saved receipt of part `index`, if its sources are unchanged and its shards are there.
std::optional<Receipt> saved_receipt(const TextJob& job, const Part& part, int64_t index);

Receipt blank_receipt(const TextJob& job, const Part& part, const HoldOut& hold_out);

/// Tokenizes the rest of a part on `threads` threads, writes its shards and updates `receipt`.
/// Returns early, unfinished, once another part has failed.
void write_part(const TextJob& job, const Part& part, int64_t index, Receipt& receipt, int threads,
                Progress& progress);

}  // namespace phasor
