#include "encodings/core/setup.h"

#include "platform/config/config.h"
#include "platform/parameters/store.h"

namespace phasor {

const Parameter& EncodingSetup::add_parameter(ParameterSpec spec) const {
  spec.name = "encoding." + name + "." + spec.name;
  spec.fp32 = true;
  return store.add(std::move(spec));
}

void EncodingSetup::refuse(const std::string& option, std::string_view problem) const {
  config.refuse(option_prefix + option, problem);
}

}  // namespace phasor
