#pragma once

#include "launch/arena/battery.h"
#include "platform/config/settings.h"

namespace phasor {

/// An encoding with its options.
struct Entrant {
  std::string label;  ///< As it was typed: `rope`, `rope+window:window.size=64`.
  /// Its name in the sweeps, which differs wherever its options or its plug-ins' code do.
  std::string variant;
  std::string encoding;
  Settings settings;
  bool is_rival = false;
};

/// Each word is a plug-in, which enters all that it registers, or `NAME[:OPTION=VALUE]...`. The
/// `libraries` only make their encodings known.
std::vector<Entrant> read_entrants(const std::vector<std::string>& words,
                                   const std::vector<std::string>& libraries);

/// The first task that all of them are made for.
std::string task_of(const std::vector<Entrant>& newcomers);

/// Appends those that `against` names, with commas between, unless they are there already.
void add_rivals(std::vector<Entrant>& entrants, const std::vector<std::string>& against,
                const Battery& battery);

}  // namespace phasor
