// Local attention. With a sliding window, a query sees itself and the size - 1 tokens before it.
// With chunks, as in Llama 4, it sees the earlier tokens whose position / size equals its own.

#include <ATen/ATen.h>

#include "encodings/core/registry.h"
#include "encodings/core/text_only.h"

namespace phasor {
namespace {

class LocalWindow final : public Encoding {
 public:
  struct Options {
    int64_t size = 32;
    bool chunked = false;

    void declare(Keys& keys) {
      keys.add("size", size, "The most keys that a query sees, including its own").at_least(1);
      keys.add("chunked", chunked, "Attend within fixed chunks, instead of a sliding window");
    }
  };

  LocalWindow(const Options& options, const EncodingSetup& /*setup*/) : options_(options) {}

  std::optional<std::string> refuses(const Layout& layout) const override {
    return refuse_unless_sequence("window", layout);
  }

  bool reads_input() const override { return false; }
  Claims claims() const override {
    return {.preserves_norms = true, .relative = !options_.chunked};
  }

  // Chunks lie within the band too, which lets attention by blocks skip the keys before it.
  AttentionMask mask(const Site& site) const override {
    if (!options_.chunked) return {.band = options_.size};
    return {.band = options_.size,
            .groups = site.pass.tokens.positions().div(options_.size, "floor")};
  }

 private:
  Options options_;
};

const EncodingRegistration<LocalWindow> registration(
    "window", "Sliding-window or chunked attention, which hides distant keys");

}  // namespace
}  // namespace phasor
