#include "checkpoints/store.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <ranges>
#include <set>
#include <vector>

#include "checkpoints/manifest.h"
#include "platform/core/folder_lock.h"
#include "platform/core/log.h"
#include "platform/core/storage_error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr std::string_view kPrefix = "step-";

std::string name_of(int64_t step) { return fmt::format("{}{:08}", kPrefix, step); }

std::optional<int64_t> step_of(const std::string& name) {
  if (!name.starts_with(kPrefix)) return std::nullopt;
  const auto step = parse_number<int64_t>(name.substr(kPrefix.size()));
  return step && name == name_of(*step) ? step : std::nullopt;
}

// Renames the folder before deleting its files. If that fails, as on NFS while a reader has a file
// open, training goes on and the next save tries again.
void discard(const fs::path& folder) {
  require_same_folder(folder);
  std::error_code error;
  fs::rename(folder, partial_path(folder), error);
  if (!error) fs::remove_all(partial_path(folder), error);
  if (error) log::warn("{}: cannot remove this checkpoint: {}", folder, error.message());
}

fs::path replaced_path(const fs::path& folder) { return fs::path(folder) += ".replaced"; }

// Swaps the two folders, or renames `fresh` if `folder` does not exist.
void put_in_place(const fs::path& fresh, const fs::path& folder) {
  if (!fs::exists(folder)) {
    publish(fresh, folder);
    return;
  }
  sync_path(fresh);
  require_same_folder(folder);
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, folder.c_str(), RENAME_EXCHANGE) != 0) {
    // Network file systems cannot exchange two names.
    fs::rename(folder, replaced_path(folder));
    publish(fresh, folder);
    fs::rename(replaced_path(folder), fresh);
  }
}

fs::path mark_damaged(const fs::path& folder) {
  fs::path target = fs::path(folder) += ".damaged";
  for (int copy = 2; fs::exists(target); ++copy) {
    target = fs::path(folder) += fmt::format(".damaged-{}", copy);
  }
  fs::rename(folder, target);
  return target;
}

using States = std::map<int64_t, Checkpoint>;

States states_of(const std::map<int64_t, fs::path>& checkpoints) {
  States states;
  for (const auto& [step, folder] : checkpoints) {
    try {
      states[step] = read_checkpoint_state(folder);
    } catch (const std::runtime_error&) {
      continue;  // An unreadable checkpoint is never the best, and is never pruned.
    }
  }
  return states;
}

std::optional<int64_t> best_step(const States& states, int64_t basis) {
  std::optional<int64_t> best;
  for (const auto& [step, state] : states) {
    if (!state.score || state.score_basis != basis) continue;
    if (!best || state.score < states.at(*best).score) best = step;
  }
  return best;
}

template <class ByStep>
std::optional<int64_t> newest_step(const ByStep& all, const std::function<bool(int64_t)>& counts) {
  for (const auto& [step, item] : std::views::reverse(all)) {
    if (!counts || counts(step)) return step;
  }
  return std::nullopt;
}

}  // namespace

CheckpointStore::CheckpointStore(fs::path folder, Retention retention)
    : folder_(std::move(folder)), retention_(retention) {}

fs::path CheckpointStore::save(const Checkpoint& checkpoint, const Communicator& ranks) {
  fs::path folder = folder_ / name_of(checkpoint.step);
  const fs::path fresh = partial_path(folder);
  try {
    std::string earlier;
    ranks.on_root([&] {
      create_folder(folder_);
      clear_leftovers();
      earlier = latest().value_or("");
      fs::create_directory(fresh);
    });
    write_checkpoint_files(fresh, checkpoint, ranks, ranks.broadcast(earlier));
  } catch (const std::exception&) {
    std::error_code ignored;
    if (ranks.is_root() && !is_in_lost_folder(fresh)) fs::remove_all(fresh, ignored);
    throw;
  }
  ranks.on_root([&] {
    put_in_place(fresh, folder);
    if (!fs::exists(witness())) write_file_atomically(witness(), "");
    clear_leftovers();
    prune(checkpoint);
  });
  return folder;
}

std::optional<fs::path> CheckpointStore::latest(const std::function<bool(int64_t)>& counts) const {
  std::map<int64_t, fs::path> whole = list();
  std::erase_if(whole,
                [](const auto& one) { return !fs::exists(one.second / kCheckpointManifest); });
  const std::optional<int64_t> step = newest_step(whole, counts);
  return step ? std::optional(whole.at(*step)) : std::nullopt;
}

void CheckpointStore::remove_after(int64_t step) const {
  for (const auto& [own, folder] : list()) {
    if (own <= step) continue;
    require_same_folder(folder);
    fs::rename(folder, partial_path(folder));
  }
  clear_leftovers();
}

std::optional<fs::path> CheckpointStore::load_newest(
    const std::function<void(const fs::path&)>& load, const Communicator& ranks, bool set_aside,
    int64_t last_step) {
  Json steps = Json::array();
  ranks.on_root([&] {
    if (set_aside) undo_killed_replacement();
    for (const auto& [step, folder] : list()) {
      if (step <= last_step) steps.insert(steps.begin(), step);
    }
  });
  std::vector<std::pair<fs::path, std::string>> bad;
  for (const Json& step : Json::parse(ranks.broadcast(steps.dump()))) {
    fs::path folder = folder_ / name_of(step);
    std::string damage;
    ranks.together([&] {
      try {
        if (ranks.is_root()) {
          for (const auto& [name, digest] : read_checkpoint_manifest(folder).files)
            verify_size(folder / name, digest);
        }
        load(folder);
      } catch (const DamagedCheckpoint& error) {
        damage = error.what();
      }
    });
    if (damage = std::ranges::max(ranks.all_gather(damage)); !damage.empty()) {
      bad.emplace_back(folder, damage);
      continue;
    }
    ranks.on_root([&] {
      for (const auto& [path, reason] : bad) {
        log::warn(
            "{}; {}going back to {}", reason,
            set_aside ? fmt::format("set aside as {}, and ", mark_damaged(path).filename()) : "",
            folder.filename());
      }
    });
    return folder;
  }
  if (!bad.empty()) {
    fail("{}; no checkpoint of this run is whole: restore one, or choose another --out",
         bad.front().second);
  }
  ranks.on_root([&] {
    if (!fs::exists(witness())) return;
    fail(
        "{}: this run has saved checkpoints, and none is here now; restore one, or remove {} to "
        "start over",
        folder_, witness());
  });
  return std::nullopt;
}

void CheckpointStore::undo_killed_replacement() const {
  std::error_code no_folder;
  const std::vector<fs::path> entries(fs::directory_iterator(folder_, no_folder), {});
  for (const fs::path& entry : entries) {
    const fs::path folder = folder_ / entry.stem();
    if (entry != replaced_path(folder) || !step_of(entry.stem())) continue;
    fs::exists(folder) ? discard(entry) : fs::rename(entry, folder);
  }
}

std::optional<fs::path> CheckpointStore::best() const {
  const States states = states_of(list());
  for (const auto& [step, state] : std::views::reverse(states)) {
    if (state.score) return folder_ / name_of(best_step(states, state.score_basis).value_or(step));
  }
  return std::nullopt;
}

std::map<int64_t, fs::path> CheckpointStore::list() const {
  std::map<int64_t, fs::path> checkpoints;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_, error)) {
    if (const auto step = step_of(entry.path().filename())) checkpoints[*step] = entry.path();
  }
  // A folder that cannot be listed must not pass for a run that has yet to start.
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    throw_storage_error(error.value(), folder_, "list this folder");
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

void CheckpointStore::prune(const Checkpoint& saved) const {
  const States states = states_of(list());
  std::set<std::optional<int64_t>> kept{saved.step};
  const auto keep_best_of = [&](const States& some) {
    for (const auto& [step, state] : some) {
      if (retention_.keep_best) kept.insert(best_step(some, state.score_basis));
    }
  };
  keep_best_of(states);
  if (saved.is_healthy) {
    const auto next = states.upper_bound(saved.judged_until);
    if (next != states.end()) kept.insert(next->first);
    kept.insert(newest_step(states, saved.is_healthy));
    if (retention_.may_roll_back) keep_best_of({states.begin(), next});
  }
  int64_t older = std::ssize(states) - retention_.keep_last;
  for (const auto& [step, state] : states) {
    if (older-- > 0 && !kept.contains(step) && !state.milestone) discard(folder_ / name_of(step));
  }
}

}  // namespace phasor
