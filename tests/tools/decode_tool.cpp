// For the benchmark of decoding: `phasor_decode_tool CHECKPOINT PROMPTS TOKENS` continues the rows
// of ids in the JSON file PROMPTS greedily, and prints the new ids and the seconds after the first.
#include <iostream>

#include "launch/trainer/saved_model.h"
#include "models/language/cached_batch.h"
#include "platform/core/stopwatch.h"

namespace phasor {
namespace {

Json decode(const fs::path& folder, TokenRows ids, int64_t tokens) {
  Devices devices;
  const SavedModel saved(folder, parse_overrides({"train.device=cpu"}), devices, {});
  saved.load(devices, {});
  CachedBatch batch(dynamic_cast<const LanguageModel&>(*saved.model), std::ssize(ids));
  TokenRows drawn(ids.size());
  Stopwatch clock;
  for (int64_t step = 0; step < tokens; ++step) {
    batch.add(ids);
    const at::Tensor next = batch.logits().argmax(1);
    for (size_t row = 0; row < ids.size(); ++row)
      ids[row] = {drawn[row].emplace_back(next.data_ptr<int64_t>()[row])};
    if (step == 0) clock.restart();
  }
  return {{"seconds", clock.seconds()}, {"ids", drawn}};
}

}  // namespace
}  // namespace phasor

int main(int count, char** words) try {
  if (count != 4)
    throw std::invalid_argument("usage: phasor_decode_tool CHECKPOINT PROMPTS TOKENS");
  std::cout << phasor::decode(words[1], phasor::read_json(words[2]), std::stoll(words[3])) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
