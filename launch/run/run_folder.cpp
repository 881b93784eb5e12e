#include "launch/run/run_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <torch/version.h>
#include <unistd.h>

#include <thread>

#include "platform/comm/mpi_session.h"
#include "platform/core/error.h"
#include "platform/core/stopwatch.h"
#include "platform/core/version.h"

namespace phasor {
namespace {

constexpr const char* kFormat = "phasor-run";
constexpr int kVersion = 1;
// The ranks of a killed mpirun live on for a second.
constexpr double kLockWaitSeconds = 10;
// NFS may take this long to show a new file on another host.
constexpr double kVisibleWithinSeconds = 10;

}  // namespace

void check_run_folder(const fs::path& run) {
  fs::path nearest = fs::absolute(run);
  for (std::error_code absent; !fs::exists(nearest, absent);) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest))
    fail("--out {}: expected a folder, but {} is a file", run, nearest);
  if (access(nearest.c_str(), W_OK) != 0) fail("--out {}: cannot write to {}", run, nearest);
  if (fs::exists(run / "run.json")) {
    check_format(read_json(run / "run.json"), kFormat, kVersion, run / "run.json");
    return;
  }
  for (const char* name : {"config.toml", "metrics.jsonl", "results.json", "manifest.json"}) {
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

Json read_finished_results(const fs::path& run) {
  const fs::path file = run / "results.json";
  Json results =
      fs::exists(file) ? Json::parse(read_text_file(file, 1 << 26), nullptr, false) : Json();
  const bool done = results.is_object() && results["status"] == "done" && results.contains("step");
  return done ? results : Json();
}

RunLock::RunLock(const fs::path& run) {
  create_folder(run);
  descriptor_ = open((run / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    fail("--out {}: cannot write here: {}", run, std::generic_category().message(errno));
  }
  // Any other error means that the file system has no locks, and the job goes on without.
  for (const Stopwatch clock; flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    if (clock.seconds() > kLockWaitSeconds) {
      close(descriptor_);
      fail("--out {}: another job is training in this folder", run);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

RunLock::~RunLock() { close(descriptor_); }

void record_job(const fs::path& run, const Json& facts, const std::string& config_toml) {
  Json job = facts;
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

}  // namespace phasor
