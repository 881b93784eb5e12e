#include <algorithm>
#include <array>

#include "platform/device/kernel/cpu.h"
#include "platform/ops/roll/kernel.h"

namespace phasor::ops {

void run_cpu(const RollArguments& args) {
  with_element(args.element, [&]<class T>(T) {
    const int64_t grain = 1 + (8192 / (args.heads * args.head_dim));
    for_each_item(args.rows, grain, [args](int64_t row) {
      const int64_t batch = row / args.tokens;
      const int64_t token = row % args.tokens;
      const int64_t size = args.head_dim;
      std::array<int, kMaxRolledChannels> sources;
      for (int first = 0; first < size; first += args.ring)
        sources[first] = first + args.source(batch, token, first / args.ring);
      std::array<T, kMaxRolledChannels> held;
      for (int head = 0; head < args.heads + args.key_heads; ++head) {
        const RollArguments::Side& side = head < args.heads ? args.query : args.key;
        const int own = head < args.heads ? head : head - args.heads;
        std::copy_n(side.input.at<T>(batch, token, own), size, held.data());
        T* to = side.output.at<T>(batch, token, own);
        for (int first = 0; first < size; first += args.ring) {
          const int source = sources[first];
          std::rotate_copy(&held[first], &held[source], held.data() + first + args.ring,
                           to + first);
        }
      }
      for (int head = 0; args.value.input.data != nullptr && head < args.key_heads; ++head)
        std::copy_n(args.value.input.at<T>(batch, token, head), size,
                    args.value.output.at<T>(batch, token, head));
    });
  });
}

}  // namespace phasor::ops
