#include "launch/trainer/resumable_evaluation.h"

#include "launch/trainer/config/plugins.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/checksum.h"
#include "platform/core/folder_lock.h"
#include "platform/core/input_file.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr const char* kPausedFile = "evaluation.paused";
constexpr uint64_t kMaxPausedBytes = uint64_t{16} << 30;
constexpr size_t kChecksumDigits = 16;

std::string identity_of(const RunConfig& config, const Json& subject) {
  Json all{subject, plugin_checksums(config), config.device.precision};
  for (const std::string& line : config.config.assignments_without_paths()) {
    if (!line.starts_with("train.") && !line.starts_with("checkpoint.") &&
        !line.starts_with("log."))
      all.push_back(line);
  }
  return dump_json(all);
}

/// The file is a checksum of the identity and of the rest, which is CBOR. One that is damaged or
/// another evaluation's counts as none.
Json read_paused(const fs::path& file, const std::string& identity) {
  if (!size_of_file(file)) return nullptr;
  const std::string bytes = read_file(file, kMaxPausedBytes);
  const std::string passes = bytes.substr(std::min(bytes.size(), kChecksumDigits));
  return bytes.starts_with(checksum_of(identity + passes)) ? Json::from_cbor(passes) : Json();
}

}  // namespace

Json evaluate_resumably(const RunConfig& config, const Json& subject, const Model& model,
                        Evaluation& evaluation, const std::function<bool()>& wants_pause,
                        const Communicator& ranks, const std::function<Json()>& evaluate) {
  const fs::path file = evaluation.run / kPausedFile;
  const std::string identity = identity_of(config, subject);
  Json saved;
  ranks.on_root([&] { saved = read_paused(file, identity); });
  if (!saved.is_null()) log::info("the evaluation goes on where it was paused");
  evaluation.progress =
      std::make_shared<EvaluationProgress>(model.lockstep(), std::move(saved), wants_pause);
  Json result = evaluate();
  if (!result.is_null()) return result;
  const Json passes = evaluation.progress->gathered(ranks);
  ranks.on_root([&] {
    std::string bytes;
    Json::to_cbor(passes, bytes);
    write_file_atomically(file, checksum_of(identity + bytes) + bytes);
    note_for_job_script("progress");
  });
  return result;
}

void remove_paused_evaluation(const fs::path& run, const Communicator& ranks) {
  ranks.on_root([&] {
    require_same_folder(run);
    fs::remove(run / kPausedFile);
  });
}

}  // namespace phasor
