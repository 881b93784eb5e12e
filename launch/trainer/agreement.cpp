#include "launch/trainer/agreement.h"

#include <fmt/ranges.h>
#include <torch/version.h>

#include <algorithm>

#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/text.h"
#include "platform/core/version.h"

namespace phasor {

void require_same(std::string_view what, const std::string& own, std::string_view advice,
                  const Communicator& ranks) {
  const std::vector<std::string> all = ranks.all_gather(own);
  const auto odd = std::ranges::find_if(all, [&](const auto& value) { return value != all[0]; });
  if (odd == all.end()) return;
  const std::vector<std::string> names = ranks.all_gather(ranks.who());
  fail("{} has {} {}, and {} has {}; {}", names[0], what, all[0], names[odd - all.begin()], *odd,
       advice);
}

void require_same_build(const Communicator& ranks) {
  if (ranks.size() == 1) return;
  require_same("the build",
               fmt::format("{} ({}, checksum {}, LibTorch {})", version(), commit(),
                           checksum_of_file("/proc/self/exe"), TORCH_VERSION),
               "start the same program on every host", ranks);
}

void require_same_config(const Config& config, const Communicator& ranks) {
  const std::vector<std::string> own = config.assignments_without_paths();
  const std::vector<std::string> roots =
      split(ranks.broadcast(fmt::format("{}", fmt::join(own, "\n"))), '\n');
  const auto first = std::ranges::mismatch(own, roots).in1 - own.begin();
  const int64_t line = -ranks.all_reduce_max(-first);
  require_same("the setting", line < std::ssize(own) ? own[line] : "(no more)",
               "give every rank the same config", ranks);
}

}  // namespace phasor
