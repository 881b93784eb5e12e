#pragma once

#include "platform/attention/layout.h"
#include "platform/core/extent.h"

namespace phasor {

Layout image_layout(Extent grid, bool with_class_token = false);

/// The grid of a layout that is one image, after any class tokens.
std::optional<Extent> image_grid(const Layout& layout);

/// The part of that grid within which tokens attend: its window, or all of it.
std::optional<Extent> attention_grid(const Layout& layout);

/// Whether text stands beside images or videos, so that each batch has its own lengths.
inline bool is_mixed(const Layout& layout) {
  return layout.has(TokenKind::Text) &&
         (layout.has(TokenKind::Image) || layout.has(TokenKind::Video));
}

}  // namespace phasor
