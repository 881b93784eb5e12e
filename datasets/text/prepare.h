#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct PrepareTextOptions {
  /// Files and folders.
  std::vector<fs::path> sources;
  fs::path out;
  /// As `read_tokenizer_definition` takes it. Empty means bytes, or none for token files.
  std::string tokenizer;
  /// The fraction that goes to validation when the sources have no validation split. 1 takes all.
  double val_fraction = 0.01;
  /// The column or JSON key that holds a document.
  std::string text_field = "text";
  /// Bytes of source per shard; 0 chooses by the size of the corpus.
  int64_t shard_bytes = 0;
  /// Per rank; 0 takes the cores that this process may run on.
  int64_t threads = 0;
};

/// Writes a data set for `TextDataset`, or continues one that was interrupted. The files do not
/// depend on ranks, threads or interruptions. Collective.
void prepare_text(const PrepareTextOptions& options, const Communicator& world = {});

}  // namespace phasor
