#include "checkpoints/store.h"

#include <fcntl.h>

#include <charconv>
#include <cstdio>
#include <ranges>
#include <vector>

#include "checkpoints/manifest.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr std::string_view kPrefix = "step-";

std::string name_of(int64_t step) { return fmt::format("{}{:08}", kPrefix, step); }

std::optional<int64_t> step_of(const std::string& name) {
  if (!name.starts_with(kPrefix)) return std::nullopt;
  int64_t step = 0;
  std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
  return name == name_of(step) ? std::optional(step) : std::nullopt;
}

// The folder loses its name before its first file. Storage that will not let go of it, as NFS
// while a reader has a file open, is no reason to stop training: the next save tries again.
void discard(const fs::path& folder) {
  std::error_code error;
  fs::rename(folder, partial_path(folder), error);
  if (!error) fs::remove_all(partial_path(folder), error);
  if (error) log::warn("{}: cannot remove this checkpoint: {}", folder, error.message());
}

void replace(const fs::path& folder, const Checkpoint& checkpoint) {
  const fs::path fresh = partial_path(folder);
  write_checkpoint(fresh, checkpoint);
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) != 0) {
    // Network file systems cannot exchange two names.
    fs::rename(folder, partial_path(fresh));
    publish(fresh, folder);
  }
}

fs::path set_aside(const fs::path& folder) {
  fs::path target = fs::path(folder) += ".damaged";
  for (int copy = 2; fs::exists(target); ++copy) {
    target = fs::path(folder) += fmt::format(".damaged-{}", copy);
  }
  fs::rename(folder, target);
  return target;
}

struct Ranking {
  std::optional<fs::path> best;
  std::vector<int64_t> readable;  ///< Steps, rising.
};

Ranking rank(const std::map<int64_t, fs::path>& checkpoints) {
  Ranking ranking;
  double lowest = 0;
  for (const auto& [step, folder] : checkpoints) {
    std::optional<double> score;
    try {
      score = checkpoint_score(folder);
    } catch (const UserError&) {
      continue;  // What cannot be read is neither the best nor ours to delete.
    }
    ranking.readable.push_back(step);
    if (score && (!ranking.best || *score < lowest)) {
      ranking.best = folder;
      lowest = *score;
    }
  }
  return ranking;
}

}  // namespace

CheckpointStore::CheckpointStore(fs::path folder, Retention retention)
    : folder_(std::move(folder)), retention_(retention) {}

fs::path CheckpointStore::save(const Checkpoint& checkpoint) {
  create_folder(folder_);
  clear_leftovers();
  fs::path folder = folder_ / name_of(checkpoint.step);
  if (fs::exists(folder)) {
    replace(folder, checkpoint);
    clear_leftovers();
  } else {
    write_checkpoint(folder, checkpoint);
  }
  prune(checkpoint.step);
  return folder;
}

std::optional<fs::path> CheckpointStore::latest() const {
  std::optional<fs::path> newest;
  for (const auto& [step, folder] : list()) {
    if (fs::exists(folder / kCheckpointManifest)) newest = folder;
  }
  return newest;
}

std::optional<fs::path> CheckpointStore::latest_intact() {
  const std::map<int64_t, fs::path> checkpoints = list();
  std::vector<std::pair<fs::path, std::string>> damaged;
  for (const auto& [step, folder] : std::views::reverse(checkpoints)) {
    try {
      verify_checkpoint(folder);
    } catch (const DamagedCheckpoint& error) {
      damaged.emplace_back(folder, error.what());
      continue;
    }
    for (const auto& [bad, reason] : damaged) {
      log::warn("{}; set aside as {}, and going back to {}", reason, set_aside(bad).filename(),
                folder.filename());
    }
    return folder;
  }
  if (damaged.empty()) return std::nullopt;
  fail("{}; no checkpoint of this run is whole: restore one, or remove {} to start over",
       damaged.front().second, folder_);
}

std::optional<fs::path> CheckpointStore::best() const { return rank(list()).best; }

std::map<int64_t, fs::path> CheckpointStore::list() const {
  std::map<int64_t, fs::path> checkpoints;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_, error)) {
    if (const auto step = step_of(entry.path().filename())) checkpoints[*step] = entry.path();
  }
  // A folder that cannot be listed must not pass for a run that has yet to start.
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    fail("{}: cannot list this folder: {}", folder_, error.message());
  }
  return checkpoints;
}

void CheckpointStore::clear_leftovers() const {
  const std::vector<fs::path> entries(fs::directory_iterator(folder_), {});
  for (const fs::path& entry : entries) {
    fs::path name = entry.filename();
    while (name == partial_path(name.stem())) name = name.stem();
    std::error_code tried_again_later;
    if (name != entry.filename() && step_of(name)) fs::remove_all(entry, tried_again_later);
  }
}

void CheckpointStore::prune(int64_t saved_step) const {
  const std::map<int64_t, fs::path> checkpoints = list();
  const Ranking ranking = rank(checkpoints);
  const int64_t older = std::ssize(ranking.readable) - retention_.keep_last;
  for (int64_t i = 0; i < older; ++i) {
    const int64_t step = ranking.readable.at(i);
    const fs::path& folder = checkpoints.at(step);
    const bool best = retention_.keep_best && folder == ranking.best;
    const bool milestone = retention_.milestone_every > 0 && step % retention_.milestone_every == 0;
    if (step != saved_step && !best && !milestone) discard(folder);
  }
}

}  // namespace phasor
