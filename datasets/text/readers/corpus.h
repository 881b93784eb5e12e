#pragma once

#include <string>
#include <vector>

#include "datasets/text/readers/source.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Consecutive pieces that one rank turns into shards of their own.
using Part = std::vector<Piece>;

/// The checked sources of a preparation. Nothing in it depends on ranks or threads.
struct Corpus {
  std::vector<Source> sources;
  /// About this many bytes of source make a part, and at most about this many a shard.
  int64_t shard_bytes = 0;

  bool has(SourceFormat format) const;
  bool has(SourceSplit split) const;
  int64_t bytes() const;
  /// They point into `sources`.
  std::vector<Part> parts() const;
  /// Such as "14 Parquet files, 26.6 GiB".
  std::string summary() const;
  std::string checksum_of_names() const;
  std::string checksum_of_content() const;
};

/// Checks every file in `paths` but outside `out`, each on one rank, and warns of those that it
/// leaves out. A `shard_bytes` of 0 is chosen by the size of the files. Collective.
Corpus scan_corpus(const std::vector<fs::path>& paths, const fs::path& out,
                   const ReadOptions& options, int64_t shard_bytes, int threads,
                   const Communicator& world);

}  // namespace phasor
