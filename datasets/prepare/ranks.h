#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "datasets/io/threads.h"
#include "platform/core/arithmetic.h"
#include "platform/core/error.h"
#include "platform/core/json.h"
#include "platform/core/text.h"
#include "platform/distributed/communicator.h"

/// Shares a preparation's work and its lists between ranks. Every function is collective.
namespace phasor {

/// All-gathers a list of which rank r holds the items r, r + ranks, r + 2 * ranks, ...
template <class T>
std::vector<T> gather_round_robin(const std::vector<T>& own, const Communicator& world) {
  std::vector<Json> by_rank;
  size_t longest = 0;
  for (const std::string& items : world.all_gather(dump_json(own)))
    longest = std::max(longest, by_rank.emplace_back(Json::parse(items)).size());
  std::vector<T> all;
  for (size_t i = 0; i < longest; ++i) {
    for (const Json& items : by_rank) {
      if (i < items.size()) all.push_back(items[i].template get<T>());
    }
  }
  return all;
}

/// {work(0), ..., work(count - 1)}, computed round-robin on the ranks, each with `threads` threads.
template <class T>
std::vector<T> map_on_ranks(int64_t count, int threads, const Communicator& world,
                            const std::function<T(int64_t)>& work) {
  std::vector<T> own(divide_up(count - world.rank(), world.size()));
  world.together([&] {
    for_each_index(std::ssize(own), threads,
                   [&](int64_t i) { own[i] = work((i * world.size()) + world.rank()); });
  });
  return gather_round_robin(own, world);
}

/// Sends the list that `pack` makes on the root to `unpack` on the other ranks. It travels as
/// MessagePack, which keeps paths that are not UTF-8 intact.
inline void broadcast_list(std::string_view name, const Communicator& world,
                           const std::function<Json()>& pack,
                           const std::function<void(const Json&)>& unpack) {
  if (world.size() == 1) return;
  std::string bytes;
  world.on_root([&] {
    Json::to_msgpack(pack(), bytes);
    if (bytes.size() > INT32_MAX) {
      fail("the list of {} takes {}, but at most 2 GiB can go to other ranks; run on one", name,
           format_bytes(bytes.size()));
    }
  });
  bytes = world.broadcast(std::move(bytes));
  if (!world.is_root()) unpack(Json::from_msgpack(bytes));
}

}  // namespace phasor
