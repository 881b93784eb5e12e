// libFuzzer's entry points, for the parser that PHASOR_FUZZ names. Without it, this lists them.
// scripts/sanitize.sh builds and runs it.
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "tests/fuzz/parsers.h"

namespace {

struct Chosen {
  phasor::test::Folder scratch;
  phasor::test::FuzzedParser parser{};
};

Chosen& chosen() {
  static Chosen instance;
  return instance;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's names
/// The last argument is the corpus folder, which gets the parser's samples, or a file to replay.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const auto parsers = phasor::test::fuzzed_parsers();
  const char* name = std::getenv("PHASOR_FUZZ");
  if (name == nullptr || !parsers.contains(name)) {
    for (const auto& [known, parser] : parsers) fmt::print("{}\n", known);
    std::exit(name == nullptr ? 0 : 2);
  }
  phasor::log::mute();
  chosen().parser = parsers.at(name);
  const phasor::fs::path corpus = (*arguments)[*count - 1];
  int number = 0;
  for (const std::string& sample : chosen().parser.samples(chosen().scratch)) {
    if (is_directory(corpus))
      phasor::write_file_atomically(corpus / fmt::format("sample-{}", number++), sample);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  // zstd reserves a window of up to 2 GiB, and touches only what the data fills.
  if (std::string_view(bytes, size).find("\x28\xB5\x2F\xFD") != std::string_view::npos) return -1;
  try {
    chosen().parser.read({bytes, size}, chosen().scratch);
  } catch (const phasor::UserError&) {  // NOLINT(bugprone-empty-catch): a refusal is right
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
