#include "tests/support/folder.h"

#include <cstdlib>
#include <fstream>
#include <system_error>

namespace phasor::test {

Folder::Folder() {
  std::string name = fs::temp_directory_path() / "phasor-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = fs::canonical(name);
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Folder::write(const fs::path& name, std::string_view content) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace phasor::test
