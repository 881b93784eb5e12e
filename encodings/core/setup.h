#pragma once

#include <string>
#include <vector>

#include "platform/attention/layout.h"
#include "platform/parameters/parameter.h"

namespace phasor {

class Config;

/// The model that an encoding is plugged into.
struct ModelShape {
  int64_t layers = 1;
  int64_t heads = 1;
  int64_t key_heads = 1;
  int64_t head_dim = 1;
  int64_t width = 1;
  bool causal = true;
  Layout layout;  ///< The one that it trains on.
  /// A model with stages, such as Swin, has one of each encoding per stage, with that stage's
  /// sizes. Only the first one's `embed` is called.
  bool embeds = true;
};

/// What an encoding's constructor gets. Buffers do not exist yet: declare parameters here, and
/// make tensors in the hooks.
struct EncodingSetup {
  const ModelShape& shape;
  /// The layers whose hooks will be called.
  std::vector<int64_t> layers;
  std::string name;
  std::string option_prefix;
  const Config& config;
  ParameterStore& store;

  /// Declares an fp32 parameter, stored as `encoding.NAME.<spec.name>`. That of one layer is
  /// named `LAYER.something`, for `optimizer.layer_decay`.
  const Parameter& add_parameter(ParameterSpec spec) const;

  /// Throws `gpt.toml:12: encoding.fraction = 0.01 <problem>`.
  [[noreturn]] void refuse(const std::string& option, std::string_view problem) const;
};

}  // namespace phasor
