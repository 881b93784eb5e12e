#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "datasets/prepare/output_folder.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Deals `count` parts of a preparation out to the ranks, and returns all receipts in order. Each
/// rank calls `work` once, to add the receipts of its parts for which `saved` has none. Collective.
template <class Receipt>
std::vector<Receipt> share_parts(
    int64_t count, const OutputFolder& out, const Communicator& world,
    const std::function<std::optional<Receipt>(int64_t)>& saved,
    const std::function<void(const std::vector<int64_t>&, std::map<int64_t, Receipt>&)>& work) {
  std::map<int64_t, Receipt> mine;
  std::vector<int64_t> open;
  world.together([&] {
    for (int64_t i = world.rank(); i < count; i += world.size()) {
      if (std::optional<Receipt> receipt = saved(i)) {
        mine[i] = std::move(*receipt);
      } else {
        open.push_back(i);
      }
    }
  });
  if (world.all_reduce_max(std::ssize(mine)) > 0) log::info("continuing an earlier preparation");
  world.together([&] {
    try {
      work(open, mine);
    } catch (...) {
      out.announce_failure();
      throw;
    }
  });
  std::map<int64_t, Receipt> all;
  for (const std::string& theirs : world.all_gather(dump_json(mine))) {
    all.merge(Json::parse(theirs).get<std::map<int64_t, Receipt>>());
  }
  if (std::ssize(all) != count) fail("another `phasor prepare` is writing to the same folder");
  std::vector<Receipt> receipts;
  receipts.reserve(all.size());
  for (auto& [index, receipt] : all) receipts.push_back(std::move(receipt));
  return receipts;
}

}  // namespace phasor
