#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "datasets/io/progress.h"
#include "datasets/prepare/output_folder.h"

namespace phasor {

/// A unit of work that is resumed or redone on its own, such as the sources of one shard.
struct PartPlan {
  std::string name;   ///< Its result is saved as NAME.json in the work folder.
  std::string stamp;  ///< A checksum of its inputs. If that changes, the part is redone.
  int64_t size = 0;   ///< In the units of the progress line.
};

/// What a part has produced so far.
struct PartResult {
  int64_t index = 0;
  bool finished = false;
  ShardLists shards;
  std::map<std::string, int64_t> counts;
  /// A line for each input that cannot be used, with the reason.
  std::vector<std::string> skipped;
  /// Whatever else the writer needs. Null at first.
  Json details;

  int64_t count(const std::string& key) const { return counts.contains(key) ? counts.at(key) : 0; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PartResult, index, finished, shards, counts, skipped, details)

/// The shards and skipped inputs of all parts in order, and the totals of their counts.
PartResult sum_of_parts(const std::vector<PartResult>& parts);

/// Makes a preparation resumable. The parts must not depend on the number of ranks or threads, so
/// that any job can continue the work of another. Call `resume`, then `run`; or, for parts that all
/// ranks write together, `load` and `save` on one rank.
class ResumableParts {
 public:
  /// A further condition for using a saved result.
  using Filter = std::function<bool(const PartResult&)>;

  ResumableParts(const OutputFolder& out, std::vector<PartPlan> plans, Communicator world)
      : out_(&out), plans_(std::move(plans)), world_(std::move(world)) {}

  /// The saved result of a part, if its stamp is unchanged, its shards are intact and it
  /// `is_reusable`. Otherwise this deletes the saved result and returns an empty one.
  PartResult load(int64_t index, const Filter& is_reusable) const;
  void save(const PartResult& part) const;

  /// Loads this rank's parts, which are assigned round-robin, and returns the indices of the
  /// unfinished ones. Collective.
  std::vector<int64_t> resume(const Filter& is_reusable);
  /// Calls `write` for those parts, in order and `at_once` at a time, and saves each. Returns the
  /// results of all ranks, in order. An error on one rank stops the others early. Collective.
  std::vector<PartResult> run(const std::string& label,
                              const std::function<void(PartResult&, Progress&)>& write,
                              int at_once = 1);
  /// Lets `write` save a long part halfway. Throws to cancel `write` if another part has failed.
  void checkpoint(const PartResult& part) const;

 private:
  void write_unfinished(const std::function<void(PartResult&)>& write, int at_once);
  fs::path path_of(int64_t index) const;

  const OutputFolder* out_;
  std::vector<PartPlan> plans_;
  Communicator world_;
  std::vector<PartResult> own_;
};

}  // namespace phasor
