#include <catch2/catch_test_macros.hpp>
#include <regex>
#include <set>

#include "platform/core/files.h"
#include "platform/core/text.h"
#include "tests/support/program.h"

namespace phasor::test {
namespace {

std::vector<std::string> lines_of_page(const fs::path& page) {
  return lines_in(read_file(page, 1 << 20));
}

std::set<std::string> anchors_of(const fs::path& page) {
  std::set<std::string> anchors;
  for (const std::string& line : lines_of_page(page)) {
    if (!line.starts_with("##")) continue;
    std::string anchor = to_lower(line.substr(line.find(' ') + 1));
    std::ranges::replace(anchor, ' ', '-');
    std::erase_if(anchor, [](uint8_t c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; });
    anchors.insert(anchor);
  }
  return anchors;
}

}  // namespace

TEST_CASE("every link in the manual leads somewhere", "[docs]") {
  std::vector<fs::path> pages{source_folder() / "README.md", source_folder() / "CHANGELOG.md"};
  for (const auto& entry : fs::directory_iterator(source_folder() / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  const std::regex link(R"(\]\(([^):#]*)(?:#([^)]*))?\))");
  for (const fs::path& page : pages) {
    for (const std::string& line : lines_of_page(page)) {
      if (line.find("](") == std::string::npos) continue;
      for (std::sregex_iterator found(line.begin(), line.end(), link), end; found != end; ++found) {
        const fs::path target = found->length(1) == 0 ? page : page.parent_path() / found->str(1);
        CAPTURE(page, found->str());
        REQUIRE(fs::exists(target));
        if (found->length(2) > 0) CHECK(anchors_of(target).contains(found->str(2)));
      }
    }
  }
}

}  // namespace phasor::test
