#include <stdexcept>

#include "platform/distributed/collective.h"

namespace phasor {

std::shared_ptr<Collective> make_nccl_collective(const Communicator& /*ranks*/) {
  throw std::logic_error("this build has no NCCL");
}

}  // namespace phasor
