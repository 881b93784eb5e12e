#include "datasets/shards/stage.h"

#include <unistd.h>

#include <csignal>

#include "datasets/shards/manifest.h"
#include "platform/core/arithmetic.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/input_file.h"
#include "platform/core/log.h"
#include "platform/core/output_file.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kReadBytes = int64_t{16} << 20;

struct Copy {
  std::string name;
  std::string checksum;
};

std::vector<Copy> files_of(const fs::path& source) {
  const Manifest manifest = read_manifest(source);
  std::vector<Copy> files{{std::string(kManifestFile), checksum_of_file(source / kManifestFile)}};
  for (const auto& [name, checksum] : manifest.checksums()) files.push_back({name, checksum});
  return files;
}

/// An unfinished copy ends in the id of its process.
void remove_dead_copies(const fs::path& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != ".partial") continue;
    const std::string id = entry.path().stem().extension().string();
    const auto process = static_cast<pid_t>(id.empty() ? 0 : std::strtol(&id[1], nullptr, 10));
    std::error_code removed_by_another;
    if (process > 0 && kill(process, 0) != 0 && errno == ESRCH)
      fs::remove(entry, removed_by_another);
  }
}

void check_room(const std::vector<Copy>& files, const fs::path& source, const fs::path& folder) {
  uint64_t needed = 0;
  for (const Copy& file : files) {
    if (!fs::exists(folder / file.name)) needed += InputFile(source / file.name).size();
  }
  if (const uint64_t room = fs::space(folder).available; needed > room) {
    fail("{}: staging {} needs {}, and {} are free", folder, source, format_bytes(needed),
         format_bytes(room));
  }
  if (needed > 0) log::info("staging {} to {}", format_bytes(needed), folder);
}

void copy_checked(const Copy& file, const fs::path& source, const fs::path& folder) {
  if (fs::exists(folder / file.name) && checksum_of_file(folder / file.name) == file.checksum)
    return;
  const InputFile input(source / file.name);
  const fs::path aside = partial_path(folder / fmt::format("{}.{}", file.name, getpid()));
  OutputFile output(aside, OutputFile::Mode::Replace);
  Checksum sum;
  for (int64_t offset = 0; offset < input.size(); offset += kReadBytes) {
    const std::string bytes = input.read_up_to(offset, kReadBytes);
    sum.add(bytes);
    output.write(bytes);
  }
  if (sum.hex() != file.checksum) {
    fs::remove(aside);
    fail("{}: damaged: expected checksum {}, found {}", input.path(), file.checksum, sum.hex());
  }
  output.close();
  publish(aside, folder / file.name);
}

}  // namespace

fs::path stage_dataset(const fs::path& source, const fs::path& local, const Communicator& ranks,
                       const std::function<bool()>& gives_up) {
  std::vector<Copy> files;
  fs::path folder;
  ranks.together([&] {
    files = files_of(source);
    folder = local / ("phasor-" + files.front().checksum);
    if (ranks.local_rank() != 0) return;
    create_folder(folder);
    remove_dead_copies(folder);
    check_room(files, source, folder);
  });
  // File by file, so that no rank waits long enough to pass for a stalled job.
  const int64_t rounds = ranks.all_reduce_max(divide_up(std::ssize(files), ranks.local_size()));
  for (int64_t round = 0; round < rounds; ++round) {
    if (ranks.all_reduce_max(gives_up() ? 1 : 0) > 0) return source;
    const int64_t own = (round * ranks.local_size()) + ranks.local_rank();
    ranks.together([&] {
      if (own < std::ssize(files)) copy_checked(files[own], source, folder);
    });
  }
  return folder;
}

}  // namespace phasor
