#pragma once

#include <ATen/ATen.h>

#include <string>

#include "platform/attention/grid.h"
#include "platform/ops/resize/resize.h"

/// What the encodings of single images share.
namespace phasor {

inline std::optional<std::string> refuse_unless_image(const std::string& name,
                                                      const Layout& layout) {
  return image_grid(layout) ? std::nullopt : std::optional(name + " serves single images only");
}

/// Takes [any, rows, columns].
inline at::Tensor resize_bicubic(const at::Tensor& planes, Extent size) {
  return ops::resize(planes.unsqueeze(0), size, ops::Interpolation::Bicubic).squeeze(0);
}

}  // namespace phasor
