#include "launch/trainer/run/launch_notes.h"

#include <cstdlib>

#include "platform/core/files.h"
#include "platform/core/log.h"

namespace phasor {

void note_for_job_script(std::string_view word) {
  const char* stem = std::getenv("PHASOR_LAUNCH");
  if (stem == nullptr) return;
  try {
    create_folder(fs::path(stem).parent_path());
    write_file(fmt::format("{}.{}", stem, word), "");
  } catch (const std::exception& error) {
    log::warn("{}", error.what());
  }
}

}  // namespace phasor
