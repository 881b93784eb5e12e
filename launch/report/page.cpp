#include "launch/report/contents.h"
#include "phasor_page.h"

namespace phasor {

std::string report_page(const Json& data) {
  constexpr std::string_view kMark = "/*DATA*/";
  // Without a <, nothing in the data can end its element.
  std::string text;
  for (const char c : dump_json(data)) text += c == '<' ? "\\u003c" : std::string(1, c);
  std::string page = kPage;
  return page.replace(page.find(kMark), kMark.size(), text);
}

}  // namespace phasor
