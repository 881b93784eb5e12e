#include "phasor_stamp.h"
#include "platform/core/installation.h"

namespace phasor {

std::string_view version() { return PHASOR_VERSION; }
std::string_view commit() { return PHASOR_COMMIT; }

}  // namespace phasor
