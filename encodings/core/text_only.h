#pragma once

#include <optional>
#include <string>

#include "platform/attention/grid.h"
#include "platform/attention/layout.h"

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

/// The same for one that also accepts images and videos within a text, as flat token sequences.
inline std::optional<std::string> refuse_unless_sequence(const std::string& name,
                                                         const Layout& layout) {
  return is_mixed(layout) && !layout.has(TokenKind::Class) ? std::nullopt
                                                           : refuse_unless_text(name, layout);
}

}  // namespace phasor
