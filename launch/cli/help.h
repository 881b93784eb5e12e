#pragma once

#include "launch/cli/command.h"
#include "platform/config/keys.h"

/// Help as plain text of at most 80 columns.
namespace phasor {

/// `text` wrapped between `column` and the right margin, beside `term` or, if that is long, below.
std::string wrapped(std::string term, std::string_view text, size_t column);

/// `name = default`.
std::string key_heading(const Key& key);
std::string keys_as_text(const std::vector<Key>& keys);

/// For one of `commands()`.
std::string command_help(const std::string& name);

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
