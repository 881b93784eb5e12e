#include "datasets/text/token_format.h"

#include <vector>

#include "datasets/io/bytes.h"

namespace phasor {

void TokenFormat::append(std::string& record, std::span<const int32_t> ids) const {
  if (type() == ValueType::UInt16) {
    record += bytes_of(std::vector<uint16_t>(ids.begin(), ids.end()));
  } else {
    record += bytes_of(ids);
  }
}

std::string TokenFormat::document(std::span<const int32_t> ids) const {
  std::string record;
  append(record, {&end_of_text, 1});
  append(record, ids);
  return record;
}

Manifest TokenFormat::manifest() const {
  return {.kind = std::string(kKind),
          .fields = {{std::string(kField), type()}},
          .properties = {{"vocabulary_size", vocabulary_size}, {"end_of_text", end_of_text}}};
}

}  // namespace phasor
