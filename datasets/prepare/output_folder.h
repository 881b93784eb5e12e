#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "datasets/shards/manifest.h"
#include "datasets/shards/shard.h"
#include "platform/core/random.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// The folder that a `prepare` command fills. Until manifest.json appears, a work folder inside
/// it holds receipts, from which an interrupted preparation continues. Nothing is locked: each
/// file has one writer, and appears by a rename.
class OutputFolder {
 public:
  /// `request` is an object of the settings and sources, by the names that messages should use.
  OutputFolder(fs::path folder, Json request);

  /// Refuses a folder that holds other files, or work on a different request, and creates the
  /// folders. A finished data set must also match `content`, the checksum of all that the sources
  /// hold. If all its bytes are sound, this says so and returns false. Otherwise the preparation
  /// runs again, and replaces only the damaged files. Collective.
  bool begin_unless_done(const std::string& content, const Communicator& world = {});

  ShardEntry write_shard(const ShardWriter& shard, std::string_view split,
                         std::string_view label) const;
  /// Fills both splits with records that `add` makes from their numbers and keys: `count` for
  /// training, and one held out for each `train_per_val` of them.
  void write_drawn(Manifest& manifest, int64_t count, int64_t train_per_val, int64_t per_shard,
                   RandomKey key,
                   const std::function<void(ShardWriter&, int64_t, RandomKey)>& add) const;
  /// Whether the shard is there, has its size, and is not known to be damaged.
  bool holds(const ShardEntry& shard) const;
  void write_receipt(const std::string& name, const Json& receipt) const;
  std::optional<Json> read_receipt(const std::string& name) const;
  void remove_receipt(const std::string& name) const;

  /// A spill is a shard in the work folder. Like a receipt, it outlasts an interruption.
  ShardEntry write_spill(const ShardWriter& shard, std::string_view label) const;
  bool holds_spill(const ShardEntry& spill) const;
  const fs::path& folder() const { return folder_; }
  const fs::path& work_folder() const { return work_; }

  /// Tells the other ranks that this one has failed, so that they need not finish their share.
  void announce_failure() const;
  bool failure_announced() const;

  /// Writes the attachments and the manifest, then removes the work folder and unlisted shards.
  void finish(Manifest manifest, const std::map<std::string, std::string>& attachments,
              const std::string& content) const;

 private:
  void check_unfinished() const;
  /// The names of the finished data set's files that are missing or damaged.
  std::set<std::string> damaged_files(const std::string& content) const;
  void begin() const;
  void check_request(const Json& earlier) const;
  fs::path scratch(std::string_view name) const;

  fs::path folder_;
  fs::path work_;
  Json request_;
  std::string writer_;
  std::optional<Manifest> mended_;  // of a finished data set that has `damaged_` files
  std::set<std::string> damaged_;
};

}  // namespace phasor
