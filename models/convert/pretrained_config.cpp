#include "models/convert/pretrained_config.h"

#include "platform/core/error.h"

namespace phasor {

PretrainedConfig::PretrainedConfig(Json object, fs::path origin)
    : object_(std::move(object)), origin_(std::move(origin)) {}

bool PretrainedConfig::has(const std::string& key) const {
  return object_.contains(key) && !object_[key].is_null();
}

Json PretrainedConfig::value(const std::string& key, const Json& default_value) const {
  return has(key) ? object_[key] : default_value;
}

int64_t PretrainedConfig::size(const std::string& key, int64_t most,
                               const Json& default_value) const {
  const Json found = value(key, default_value);
  if (!found.is_number_integer() || found < 1 || found > most)
    refuse(key, fmt::format("expected an integer from 1 to {}", most));
  return found.get<int64_t>();
}

double PretrainedConfig::number(const std::string& key, const Json& default_value) const {
  const Json found = value(key, default_value);
  if (!found.is_number() || found <= 0) refuse(key, "expected a number above 0");
  return found.get<double>();
}

bool PretrainedConfig::flag(const std::string& key) const {
  const Json found = value(key, false);
  if (!found.is_boolean()) refuse(key, "expected true or false");
  return found.get<bool>();
}

PretrainedConfig PretrainedConfig::inner(const std::string& key) const {
  Json found = value(key, Json::object());
  if (!found.is_object()) refuse(key, "expected an object");
  return {std::move(found), origin_};
}

void PretrainedConfig::require(const std::string& key, const Json& expected) const {
  if (value(key, expected) == expected) return;
  refuse(key, "Phasor computes this model only " +
                  (expected.is_null() ? "without it" : "with " + dump_json(expected)));
}

void PretrainedConfig::require_plain() const {
  for (const char* key : {"pruned_heads", "quantization_config", "auto_map"}) {
    if (!value(key).empty()) require(key, nullptr);
  }
}

void PretrainedConfig::refuse(const std::string& key, std::string_view expectation) const {
  fail("{}: {} is {:.60}; {}", origin_, key, has(key) ? dump_json(object_[key]) : "missing",
       expectation);
}

}  // namespace phasor
