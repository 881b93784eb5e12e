#include "launch/trainer/exact.h"

#include <ATen/Parallel.h>
#include <fmt/ranges.h>
#include <torch/version.h>

#include <set>

#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/version.h"

namespace phasor {

int use_same_threads(const Hardware& hardware, const Communicator& ranks) {
  const auto threads = static_cast<int>(-ranks.all_reduce_max(-hardware.threads));
  at::set_num_threads(threads);
  const std::vector<std::string> models = ranks.all_gather(hardware.model);
  if (const std::set kinds(models.begin(), models.end()); kinds.size() > 1) {
    log::warn("the ranks run on {}, which may round differently despite train.exact",
              fmt::join(kinds, " and "));
  }
  return threads;
}

void refuse_changed_choices(const Config& config, const Config& stored, const fs::path& folder) {
  const std::set<std::string> pinned{"train.threads", "train.micro_batch", "train.precision",
                                     "train.kernels", "train.recompute"};
  const auto changes =
      config.changes(stored, [&](const Key& key) { return pinned.contains(key.name); });
  if (changes.empty()) return;
  fail(
      "{} would not go on bit for bit, as train.exact promises:\n  {}\nUndo the change, or choose "
      "another --out and add --fork {}",
      folder, fmt::join(changes, "\n  "), folder);
}

std::string arithmetic_of(const Hardware& hardware) {
  return fmt::format("{}, Phasor {}, LibTorch {}", hardware.model, version(), TORCH_VERSION);
}

}  // namespace phasor
