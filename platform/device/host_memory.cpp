#include "platform/device/host_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "platform/core/files.h"

namespace phasor {
namespace {

uint64_t control_group_limit() {
  uint64_t least = UINT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    const fs::path mount = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    fs::path folder;
    for (const fs::path& part : fs::path(line.substr(line.find(':', line.find(':') + 1) + 1))) {
      folder = folder.empty() ? mount : folder / part;
      std::ifstream file(folder / (is_unified ? "memory.max" : "memory.limit_in_bytes"));
      if (uint64_t limit = 0; file >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

}  // namespace

uint64_t host_memory_per_rank(int ranks) {
  const auto physical = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  uint64_t bytes = std::min(physical, control_group_limit()) / ranks;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  }
  return bytes;
}

}  // namespace phasor
