// A trained vector for each position, added to the embeddings, as in GPT-2 (Radford et al. 2019).

#include <ATen/ATen.h>

#include "encodings/core/registry.h"
#include "encodings/core/text_only.h"

namespace phasor {
namespace {

class Learned final : public Encoding {
 public:
  struct Options {
    int64_t positions = 0;

    void declare(Keys& keys) {
      keys.add("positions", positions, "Rows of the table; 0 for the training length")
          .between(0, 1 << 20);
    }
  };

  Learned(const Options& options, const EncodingSetup& setup)
      : positions_(options.positions > 0 ? options.positions : setup.shape.layout.tokens()),
        table_(setup.add_parameter({.name = "table",
                                    .shape = {positions_, setup.shape.width},
                                    .initializer = normal(0.02),
                                    .decays = true,
                                    .resizable = true})) {}

  std::optional<std::string> refuses(const Layout& layout) const override {
    if (layout.longest_sample() > positions_) {
      return fmt::format("the learned table has {} positions, not {}", positions_,
                         layout.longest_sample());
    }
    return refuse_unless_text("learned", layout);
  }

  Claims claims() const override { return {.preserves_norms = true}; }

  at::Tensor embed(const at::Tensor& embeddings, Pass& pass) const override {
    const Tokens& tokens = pass.tokens;
    // Padding after a full sample stands one past the table.
    const at::Tensor rows = tokens.positions().masked_fill(tokens.is(TokenKind::Padding), 0);
    return embeddings + at::embedding(table_.use(), tokens.only_new(rows));
  }

 private:
  int64_t positions_;
  const Parameter& table_;
};

const EncodingRegistration<Learned> registration("learned",
                                                 "A trained table added to the embeddings");

}  // namespace
}  // namespace phasor
