#pragma once

#include "launch/cli/command.h"
#include "platform/config/keys.h"

namespace phasor {

/// One declaration of a config key, and what has it.
struct IndexedKey {
  Key key;
  std::string scope;  ///< "task", "encoding" or "command".
  Words owners;       ///< Empty for a key that all tasks have.
};

/// The keys of all tasks, of sweeps and of the encodings. Each encoding also has an entry
/// `encoding.name = "NAME"` with its summary.
std::vector<IndexedKey> key_index();

/// What `phasor help keys` prints: all keys, those of a task, or those that match every term.
std::string keys_help(const Words& terms);

}  // namespace phasor
