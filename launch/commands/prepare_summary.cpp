#include "launch/commands/prepare_summary.h"

#include "datasets/shards/describe.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {

void print_prepared(const fs::path& folder, bool json, const Communicator& world) {
  world.on_root([&] {
    const Json description = describe_dataset(folder, /*verify=*/false);
    if (json) {
      fmt::print("{}\n", dump_json(description));
      return;
    }
    fmt::print("{}: fingerprint {}\n", folder, description["fingerprint"].get<std::string>());
    fmt::print("{:<6}{:>12}{:>16}{:>8}{:>12}\n", "split", "documents", "tokens", "shards", "size");
    for (const auto& [name, split] : description["splits"].items()) {
      fmt::print("{:<6}{:>12}{:>16}{:>8}{:>12}\n", name, split["records"].get<int64_t>(),
                 split["values"]["tokens"].get<int64_t>(), split["shards"].get<int64_t>(),
                 format_bytes(split["bytes"].get<uint64_t>()));
    }
  });
}

}  // namespace phasor
