#include <fmt/ranges.h>

#include <fstream>
#include <sstream>
#include <vector>

#include "launch/tools/doctor/examine.h"
#include "platform/core/files.h"
#include "platform/core/text.h"

namespace phasor {

Traffic read_traffic() {
  Traffic sent;
  std::ifstream table("/proc/net/dev");
  for (std::string line; std::getline(table, line);) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    std::istringstream fields(line.substr(colon + 1));
    uint64_t& bytes = sent[fmt::format("TCP over {}", trim(line.substr(0, colon)))];
    for (int column = 0; column < 9; ++column)
      fields >> bytes;  // The first 8 count received traffic.
  }
  std::error_code absent;
  for (const auto& device : fs::directory_iterator("/sys/class/infiniband", absent)) {
    uint64_t& bytes = sent["RDMA over " + device.path().filename().string()];
    for (const auto& port : fs::directory_iterator(device.path() / "ports", absent)) {
      uint64_t words = 0;
      std::ifstream(port.path() / "counters/port_xmit_data") >> words;
      bytes += 4 * words;
    }
  }
  return sent;
}

std::string busy_devices(const Traffic& before, const Traffic& after, uint64_t expected_bytes) {
  constexpr uint64_t kMaxRails = 16;
  std::vector<std::string> names;
  for (const auto& [name, bytes] : after) {
    if (before.contains(name) && bytes > before.at(name) + (expected_bytes / kMaxRails)) {
      names.push_back(name);
    }
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

}  // namespace phasor
