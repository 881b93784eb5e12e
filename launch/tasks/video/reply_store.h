#pragma once

#include "datasets/video/benchmarks/replies.h"
#include "launch/tasks/video/responder.h"
#include "launch/trainer/task/evaluation.h"
#include "launch/trainer/task/evaluation_progress.h"
#include "platform/core/checksum.h"
#include "platform/core/folder_lock.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// The replies that ranks give to one list of questions. Until all are there, each rank appends to
/// a log of its own beside `file`, so any number of ranks goes on after a stop or a kill.
class ReplyStore {
 public:
  /// Reads the replies that were given before. Collective.
  ReplyStore(fs::path file, Communicator ranks);

  /// The same on all ranks, until one calls `add`.
  const Replies& replies() const { return replies_; }
  void add(const std::string& id, const Reply& reply);

  /// Gives every rank all replies, and replaces the logs by the file. Collective.
  void finish();

 private:
  fs::path logs() const { return fs::path(file_).replace_extension(".logs"); }

  fs::path file_;
  Communicator ranks_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<ReplyLog> log_;
  Replies replies_;
  Replies own_;
};

/// Deals out the numbers below `count`, and calls `work` with this rank's share of each step. See
/// `for_each_eval_step`.
bool share_out(size_t count, size_t per_rank, const std::string& label,
               EvaluationProgress& progress, const Communicator& ranks,
               const std::function<void(std::span<const size_t>)>& work);

/// One model before the tests whose replies are saved.
struct ReplyContext {
  Responder& responder;
  const Communicator& ranks;
  EvaluationProgress& progress;
  fs::path folder;
  /// Stands for the weights, and all that decides what they compute.
  std::string identity;

  /// Other weights, questions or `settings` get another file.
  fs::path file_for(const std::string& test, const Json& settings) const {
    return folder /
           fmt::format("{}-{:.12}.jsonl", test, checksum_of(identity + dump_json(settings)));
  }
};

}  // namespace phasor
