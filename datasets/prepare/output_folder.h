#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "datasets/shards/manifest.h"
#include "datasets/shards/shard.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// The folder that a `prepare` command fills. Until manifest.json appears, a work folder inside it
/// holds the state from which `ResumableParts` continues. Nothing is locked: each file has one
/// writer, and appears by a rename.
class OutputFolder {
 public:
  /// `request` is an object of the settings and sources, by the names that messages should use.
  OutputFolder(fs::path folder, Json request);

  /// Refuses a folder that holds other files, or work on a different request, and creates the
  /// folders. A finished data set must also match `content`, the checksum of all that the sources
  /// hold. If all its files are intact, this says so and returns false. Otherwise the preparation
  /// runs again, and replaces only the damaged files. Collective.
  bool begin_unless_done(const std::string& content, const Communicator& world = {});

  /// Writes SPLIT-LABEL.h5. While repairing, one that differs from the data set's is refused; or
  /// just not written, if it `is_draft` that a later pass may replace.
  ShardEntry write_shard(const ShardWriter& shard, std::string_view split, std::string_view label,
                         bool is_draft = false) const;
  /// Appends records 0 to `count` - 1 to a split, starting a new shard whenever one `is_full`.
  void write_records(Manifest& manifest, std::string_view split, int64_t count,
                     const std::function<bool(const ShardWriter&)>& is_full,
                     const std::function<void(ShardWriter&, int64_t)>& add) const;
  /// Whether the shard is there, has its size, and is not known to be damaged.
  bool holds(const ShardEntry& shard) const;

  /// A spill is a temporary shard in the work folder. It survives an interruption.
  ShardEntry write_spill(const ShardWriter& shard, std::string_view label) const;
  bool holds_spill(const ShardEntry& spill) const;
  const fs::path& work_folder() const { return work_; }
  /// A name in the work folder that no other process writes to.
  fs::path scratch(std::string_view name) const;

  /// Warns of the `things` that are skipped because they `fault`, as in "images" that "cannot be
  /// decoded". More than `allowed` are a UserError, and the work folder then has the whole list.
  void report_skipped(const std::vector<std::string>& skipped, int64_t allowed,
                      std::string_view things, std::string_view fault) const;

  /// Writes the attachments, the list of `skipped` inputs and the manifest, then removes the work
  /// folder and unlisted shards.
  void finish(Manifest manifest, std::map<std::string, std::string> attachments,
              const std::vector<std::string>& skipped = {}) const;

 private:
  void check_unfinished() const;
  /// The names of the finished data set's files that are missing or damaged.
  std::set<std::string> damaged_files() const;
  void begin() const;
  void check_request(const Json& earlier) const;

  fs::path folder_;
  fs::path work_;
  Json request_;
  std::string content_;
  std::string writer_;
  std::optional<Manifest> repairing_;  // of a finished data set that has `damaged_` files
  std::set<std::string> damaged_;
};

}  // namespace phasor
