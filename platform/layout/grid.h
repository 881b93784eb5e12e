#pragma once

#include "platform/layout/extent.h"
#include "platform/layout/layout.h"

namespace phasor {

Layout image_layout(Extent grid, bool with_class_token = false);

/// The grid of a layout that is one image, after any class tokens.
std::optional<Extent> image_grid(const Layout& layout);

/// The part of that grid within which tokens attend: its window, or all of it.
std::optional<Extent> attention_grid(const Layout& layout);

}  // namespace phasor
