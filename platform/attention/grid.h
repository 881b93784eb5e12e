#pragma once

#include "platform/attention/layout.h"
#include "platform/core/extent.h"

namespace phasor {

Layout image_layout(Extent grid, bool with_class_token = false);

/// The grid of a layout that is a single image, with or without class tokens.
std::optional<Extent> image_grid(const Layout& layout);

/// The attention window within that grid, or the whole grid if there is no window.
std::optional<Extent> attention_grid(const Layout& layout);

/// Whether text is interleaved with images or videos, so that lengths vary from batch to batch.
inline bool is_mixed(const Layout& layout) {
  return layout.has(TokenKind::Text) &&
         (layout.has(TokenKind::Image) || layout.has(TokenKind::Video));
}

}  // namespace phasor
