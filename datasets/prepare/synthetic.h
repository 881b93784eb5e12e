#pragma once

#include <functional>

#include "datasets/prepare/output_folder.h"
#include "platform/core/arithmetic.h"
#include "platform/core/random.h"

namespace phasor {

/// A data set whose records are generated from their indices.
struct SyntheticData {
  Json request;
  Manifest manifest;
  std::map<std::string, std::string> attachments;
  int64_t train_records = 0;
  /// Validation gets one record for so many in training, rounded up.
  int64_t train_per_val = 0;
  int64_t records_per_shard = 0;
  RandomKey key;
  std::function<void(ShardWriter&, int64_t index, RandomKey)> add_record;
};

/// Writes it on the root. Collective.
inline void write_synthetic(const fs::path& folder, SyntheticData data, const Communicator& world) {
  world.on_root([&] {
    OutputFolder out(folder, data.request);
    if (!out.begin_unless_done("")) return;
    for (const std::string_view split : {"train", "val"}) {
      out.write_records(
          data.manifest, split,
          divide_up(data.train_records, split == "val" ? data.train_per_val : 1),
          [&](const ShardWriter& shard) { return shard.records() == data.records_per_shard; },
          [&](ShardWriter& shard, int64_t i) {
            data.add_record(shard, i, data.key.with(split).with(i));
          });
    }
    out.finish(data.manifest, data.attachments);
  });
}

}  // namespace phasor
