#include "datasets/prepare/resumable_parts.h"

#include <algorithm>
#include <atomic>
#include <fstream>

#include "datasets/prepare/ranks.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// Raise it when parts are cut or written differently, so that older results are redone.
constexpr int kPartsVersion = 1;
/// Appears in the work folder when a part fails. Ranks look for it instead of communicating.
constexpr std::string_view kFailureFile = "failed";

struct PartCancelled : std::exception {};

Json inputs_of(const PartPlan& plan) { return Json::array({kPartsVersion, plan.stamp}); }

}  // namespace

PartResult sum_of_parts(const std::vector<PartResult>& parts) {
  PartResult sum{.shards = Manifest().splits};
  for (const PartResult& part : parts) {
    for (const auto& [split, shards] : part.shards)
      std::ranges::copy(shards, std::back_inserter(sum.shards[split]));
    for (const auto& [key, count] : part.counts) sum.counts[key] += count;
    std::ranges::copy(part.skipped, std::back_inserter(sum.skipped));
  }
  return sum;
}

fs::path ResumableParts::path_of(int64_t index) const {
  return out_->work_folder() / (plans_.at(index).name + ".json");
}

PartResult ResumableParts::load(int64_t index, const Filter& is_reusable) const {
  const Json saved = fs::exists(path_of(index)) ? read_json(path_of(index)) : Json();
  if (member_or_null(saved, "inputs") == inputs_of(plans_[index])) {
    auto part = saved.at("result").get<PartResult>();
    const auto are_intact = [&](const auto& split) {
      return std::ranges::all_of(split.second, [&](const ShardEntry& s) { return out_->holds(s); });
    };
    if (std::ranges::all_of(part.shards, are_intact) && is_reusable(part)) return part;
  }
  // A stale result must be gone before the files that it lists are overwritten.
  fs::remove(path_of(index));
  return {.index = index};
}

void ResumableParts::save(const PartResult& part) const {
  const PartPlan& plan = plans_.at(part.index);
  write_json(out_->scratch(plan.name), {{"inputs", inputs_of(plan)}, {"result", part}});
  fs::rename(out_->scratch(plan.name), path_of(part.index));
}

void ResumableParts::checkpoint(const PartResult& part) const {
  save(part);
  if (fs::exists(out_->work_folder() / kFailureFile)) throw PartCancelled();
}

std::vector<int64_t> ResumableParts::resume(const Filter& is_reusable) {
  own_.clear();
  std::vector<int64_t> unfinished;
  int64_t reused = 0;
  world_.together([&] {
    for (int64_t i = world_.rank(); i < std::ssize(plans_); i += world_.size()) {
      const PartResult& part = own_.emplace_back(load(i, is_reusable));
      if (!part.finished) unfinished.push_back(i);
      if (part.finished || !part.shards.empty()) ++reused;
    }
  });
  if (world_.all_reduce_max(reused) > 0) log::info("continuing an earlier preparation");
  return unfinished;
}

void ResumableParts::write_unfinished(const std::function<void(PartResult&)>& write, int at_once) {
  const fs::path failure = out_->work_folder() / kFailureFile;
  // Once a part is left out, all later ones must be: `write` may read their inputs as one stream.
  std::atomic<bool> cancelled = false;
  for_each_index(std::ssize(own_), at_once, [&](int64_t i) {
    if (own_[i].finished || cancelled) return;
    try {
      if (fs::exists(failure)) throw PartCancelled();
      write(own_[i]);
      own_[i].finished = true;
      save(own_[i]);
    } catch (const PartCancelled&) {
      cancelled = true;
    } catch (...) {
      const std::ofstream marker(failure);
      throw;
    }
  });
}

std::vector<PartResult> ResumableParts::run(
    const std::string& label, const std::function<void(PartResult&, Progress&)>& write,
    int at_once) {
  world_.together([&] {
    if (std::ranges::all_of(own_, &PartResult::finished)) return;
    int64_t total = 0;
    for (const PartResult& part : own_) total += part.finished ? 0 : plans_[part.index].size;
    Progress progress(label, total, world_.size());
    write_unfinished([&](PartResult& part) { write(part, progress); }, at_once);
    progress.show();
  });
  std::vector<PartResult> all = gather_round_robin(own_, world_);
  if (all.size() != plans_.size() || !std::ranges::all_of(all, &PartResult::finished))
    fail("another `phasor prepare` is writing to the same folder");
  return all;
}

}  // namespace phasor
