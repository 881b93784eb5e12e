#pragma once

#include <string>
#include <string_view>

#include "platform/core/json.h"

namespace phasor {

/// An object in a config.json. A key that is null counts as absent, and a value of the wrong type
/// or out of range is a UserError.
class PretrainedConfig {
 public:
  PretrainedConfig(Json object, fs::path origin);

  bool has(const std::string& key) const;
  Json value(const std::string& key, const Json& default_value = nullptr) const;
  /// From 1 to `most`. Without a fallback the key is required.
  int64_t size(const std::string& key, int64_t most, const Json& default_value = nullptr) const;
  /// Above 0.
  double number(const std::string& key, const Json& default_value = nullptr) const;
  /// False if absent.
  bool flag(const std::string& key) const;
  /// Empty if absent.
  PretrainedConfig inner(const std::string& key) const;

  /// Refuses any other value, as one that Phasor does not compute.
  void require(const std::string& key, const Json& expected) const;
  /// Refuses a model that is pruned, quantised or computed by code of its own.
  void require_plain() const;
  [[noreturn]] void refuse(const std::string& key, std::string_view expectation) const;

 private:
  Json object_;
  fs::path origin_;
};

}  // namespace phasor
