#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "platform/config/keys.h"

namespace phasor {

/// Validates settings against declared keys, and keeps the values. Read every options struct,
/// then call both `refuse_` checks before using any of them.
class Config {
 public:
  /// `source` names the config in messages about keys that no line sets.
  Config(Settings settings, std::string source);

  template <class Options>
  Options read(const std::string& prefix = "", Options options = {}) {
    Keys keys(prefix);
    options.declare(keys);
    apply(keys);
    return options;
  }

  /// Assigns the settings to the fields that `keys` are bound to.
  void apply(const Keys& keys);

  /// Supplies values, such as a preset's, for keys that are not set. Earlier calls win.
  /// A name that starts with `kOffered` is no key: it counts only for keys that `inherit` it.
  void add_defaults(const Settings& defaults);
  static constexpr const char* kOffered = "offered.";
  /// Makes what is offered under that name, if anything, the default of `key`.
  void inherit(const std::string& key, const std::string& offered);
  /// Accepts the stored settings of a resumed run, even those that have no effect.
  void excuse(Settings recorded) { recorded_ = std::move(recorded); }
  /// Removes the settings that are `chosen`, and returns them.
  Settings take(const std::function<bool(const std::string&, const Setting&)>& chosen);

  /// A config of the settings under `prefix`, whose keys lack it and whose messages have it.
  Config nested(const std::string& prefix) const;
  /// Declares the keys that such a config has read, as keys that define the run.
  void adopt(const Config& nested);

  /// `elsewhere` may know a key, and say what it belongs to.
  void refuse_unknown_keys(
      const std::function<std::string(const std::string&)>& elsewhere = nullptr) const;
  void refuse_missing_keys() const;

  bool is_set(const std::string& key) const { return settings_.contains(key); }
  /// A declared key's value, if it has one.
  std::optional<Value> value(const std::string& key) const;
  /// Whether a declared key defines the run, and so cannot change when the run resumes.
  bool is_defining(const std::string& key) const;

  /// Whether a declared key only affects weight initialisation.
  bool only_initialises(const std::string& key) const;
  /// Replaces a declared key's value with its resolved form, such as an inherited preset.
  void resolve(const std::string& key, Value value);

  /// Throws `gpt.toml:12: model.heads = 10 <problem>`.
  [[noreturn]] void refuse(const std::string& key, std::string_view problem) const;

  /// Every key that has a value, defaults included, with absolute paths.
  std::string to_toml() const;

  /// `key = value` for every key that has a value, with "a path" in place of any path.
  std::vector<std::string> assignments_without_paths() const;

  /// `key = value` for each key that has a value, and is `chosen`.
  std::vector<std::string> assignments(const std::function<bool(const Key&)>& chosen) const;

  /// `key: old -> new` for each key that differs from `before`, and is `chosen`.
  std::vector<std::string> changes(const Config& before,
                                   const std::function<bool(const Key&)>& chosen) const;

 private:
  struct Entry {
    Key key;
    std::optional<Value> value;
  };

  const Entry* find(const std::string& key) const;
  std::string value_text(const std::string& key) const;
  bool is_idle(const Key& key, const Keys& neighbours) const;

  Settings settings_;
  Settings defaults_;
  Settings recorded_;
  std::string source_;
  std::vector<Entry> entries_;
  std::string prefix_;
};

}  // namespace phasor
