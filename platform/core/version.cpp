#include "platform/core/version.h"

#include "phasor_stamp.h"

namespace phasor {

std::string_view version() { return PHASOR_VERSION; }
std::string_view commit() { return PHASOR_COMMIT; }

}  // namespace phasor
