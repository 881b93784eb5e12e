#pragma once

#include <optional>
#include <string>

#include "platform/layout/layout.h"

namespace phasor {

/// The refusal of an encoding that is defined for text alone.
inline std::optional<std::string> refuse_unless_text(const std::string& name,
                                                     const Layout& layout) {
  if (layout.has(TokenKind::Class) || layout.has(TokenKind::Image) ||
      layout.has(TokenKind::Video)) {
    return name + " serves text only";
  }
  return std::nullopt;
}

}  // namespace phasor
