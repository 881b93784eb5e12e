#include "launch/trainer/run/run_folder.h"

#include <fmt/chrono.h>
#include <torch/version.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "checkpoints/checkpoint.h"
#include "platform/core/error.h"
#include "platform/core/files.h"
#include "platform/core/installation.h"
#include "platform/core/log.h"
#include "platform/core/stopwatch.h"
#include "platform/distributed/mpi_session.h"

namespace phasor {
namespace {

constexpr const char* kFormat = "phasor-run";
constexpr int kVersion = 1;
// The ranks of a killed mpirun live on for a second.
constexpr double kLockWaitSeconds = 10;
// NFS may take this long to show a new file on another host.
constexpr double kVisibleWithinSeconds = 10;

}  // namespace

void check_writable_folder(const fs::path& out) {
  fs::path nearest = fs::absolute(out);
  for (std::error_code absent; !fs::exists(nearest, absent);) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest))
    fail("--out {}: expected a folder, but {} is a file", out, nearest);
  if (access(nearest.c_str(), W_OK) != 0) fail("--out {}: cannot write to {}", out, nearest);
}

Json read_run_facts(const fs::path& run) {
  Json facts = read_json(run / "run.json");
  check_format(facts, kFormat, kVersion, run / "run.json");
  return facts;
}

void check_run_folder(const fs::path& run) {
  check_writable_folder(run);
  if (fs::exists(run / "run.json")) {
    read_run_facts(run);
    return;
  }
  for (const char* name : {"config.toml", "metrics.jsonl", "results.json", "scores.json",
                           "manifest.json", "sweep.json"}) {
    if (fs::exists(run / name)) {
      fail("--out {}: holds {} but is not a run, having no run.json; choose another folder", run,
           name);
    }
  }
}

void require_shared_folder(const fs::path& run, const Communicator& ranks) {
  ranks.together([&] {
    for (const Stopwatch clock; !fs::exists(run / ".lock");) {
      if (clock.seconds() > kVisibleWithinSeconds) {
        fail("--out {}: this host does not see the folder; all ranks need it on shared storage",
             run);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  });
}

Json read_results(const fs::path& run) {
  const fs::path file = run / "results.json";
  Json results =
      fs::exists(file) ? Json::parse(read_text_file(file, 1 << 26), nullptr, false) : Json();
  const bool whole =
      results.is_object() && results["status"].is_string() && results["step"].is_number();
  return whole ? results : Json();
}

Json read_finished_results(const fs::path& run) {
  const Json results = read_results(run);
  return !results.is_null() && results["status"] == "done" ? results : Json();
}

std::string why_unfinished(const fs::path& path) {
  const fs::path run = fs::weakly_canonical(path).filename() == "checkpoints" ? path / ".." : path;
  if (!fs::exists(run / "run.json")) return "";
  const Json results = read_results(run);
  if (!results.is_null() && results["status"] == "diverged") return "has diverged";
  if (results.is_null() || results["status"] != "done") return "has not finished";
  return results["step"] == read_checkpoint_state(find_checkpoint(run)).step
             ? ""
             : "has no checkpoint of its last step";
}

fs::path usable_checkpoint(const fs::path& path) {
  fs::path newest = find_checkpoint(path);
  const Json results = read_results(path);
  if (results.is_null() || results["status"] != "diverged") return newest;
  fs::path healthy = path / results.value("checkpoint", "");
  if (!is_checkpoint(healthy)) {
    fail("{} has diverged, and has no healthy checkpoint; to use one anyway, name it, such as {}",
         path, newest);
  }
  return healthy;
}

fs::path finished_checkpoint(const fs::path& path, std::string_view named_by) {
  fs::path newest = usable_checkpoint(path);
  if (const std::string reason = why_unfinished(path); !reason.empty()) {
    fail("{} names the run {}, which {}; to use it as it stands, name a checkpoint, such as {}",
         named_by, path, reason, newest);
  }
  return newest;
}

std::unique_ptr<FolderLock> lock_run(const fs::path& run, double timeout_seconds) {
  try {
    return std::make_unique<FolderLock>(run, std::min(kLockWaitSeconds, timeout_seconds / 2),
                                        "another job is training in this folder");
  } catch (const UserError&) {
    note_for_job_script("locked");
    throw;
  }
}

void record_job(const fs::path& run, const Json& facts, const std::string& config_toml) {
  Json job = facts;
  job.emplace("former_defaults", Json::array());
  job["commit"] = commit();
  job["versions"] = {
      {"phasor", version()}, {"libtorch", TORCH_VERSION}, {"mpi", MpiSession::library()}};
  job["started"] = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));

  const fs::path file = run / "run.json";
  Json jobs = fs::exists(file) ? read_json(file).value("jobs", Json::array()) : Json::array();
  jobs.push_back(job);
  job.update({{"format", kFormat}, {"version", kVersion}, {"jobs", jobs}});
  write_json(file, job);
  write_file_atomically(run / "config.toml", config_toml);
  fs::remove(run / "results.json");
}

void note_for_job_script(std::string_view word) {
  const char* stem = std::getenv("PHASOR_LAUNCH");
  if (stem == nullptr) return;
  try {
    create_folder(fs::path(stem).parent_path());
    write_file(fmt::format("{}.{}", stem, word), "");
  } catch (const std::exception& error) {
    log::warn("{}", error.what());
  }
}

}  // namespace phasor
