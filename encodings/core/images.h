#pragma once

#include <ATen/ATen.h>

#include "encodings/core/text_only.h"
#include "platform/attention/grid.h"
#include "platform/ops/resize/resize.h"

/// What the encodings of single images share.
namespace phasor {

inline std::optional<std::string> refuse_unless_image(const std::string& name,
                                                      const Layout& layout) {
  return image_grid(layout) ? std::nullopt : std::optional(name + " serves single images only");
}

inline std::optional<std::string> refuse_unless_text_or_image(const std::string& name,
                                                              const Layout& layout) {
  if (image_grid(layout) || !refuse_unless_text(name, layout)) return std::nullopt;
  return name + " serves text or single images only";
}

/// Takes [any, rows, columns].
inline at::Tensor resize_bicubic(const at::Tensor& planes, Extent size) {
  return ops::resize(planes.unsqueeze(0), size, ops::Interpolation::Bicubic).squeeze(0);
}

}  // namespace phasor
