#include "launch/exchange/export_gpt2.h"

#include <ATen/ATen.h>

#include "checkpoints/checkpoint.h"
#include "checkpoints/foreign.h"
#include "checkpoints/new_folder.h"
#include "datasets/tokenizers/tokenizer.h"
#include "launch/exchange/foreign_tokenizer.h"
#include "models/gpt2/gpt2_foreign.h"
#include "platform/config/settings.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

// What a model without a tokenizer is told about its end of text: GPT-2's is the last token.
int64_t last_token(const Gpt2Sizes& sizes) { return sizes.vocabulary - 1; }

// A checkpoint's config is resolved, so it states each of these keys.
template <class T>
T stated(const Settings& config, const std::string& key, const fs::path& checkpoint) {
  const T* value = config.contains(key) ? config.at(key).value.as<T>() : nullptr;
  if (value == nullptr) fail("{}: expected config.toml to state {}", checkpoint, key);
  return *value;
}

}  // namespace

void export_gpt2(const fs::path& checkpoint, const fs::path& out) {
  require_free_folder(out);
  auto files = read_checkpoint(checkpoint, {}).files;
  const Settings config = parse_settings(files["config.toml"], checkpoint / "config.toml");
  const auto integer = [&](const char* key) { return stated<int64_t>(config, key, checkpoint); };
  const auto encoding = stated<std::string>(config, "encoding.name", checkpoint);
  if (encoding != "learned" && encoding != "none") {
    fail(
        "{}: encoding.name = \"{}\" cannot be exported: transformers' GPT-2 computes only "
        "\"learned\" and \"none\"; any safetensors reader loads the weights from {}",
        checkpoint, encoding, checkpoint / "model.safetensors");
  }

  NamedTensors weights = read_checkpoint(checkpoint, {"model"}).groups.at("model");
  if (encoding == "none") {
    weights[kGpt2PositionTable] =
        at::zeros({integer("data.sequence_length"), integer("model.width")});
  }
  const auto rows = [&](const char* name) {
    if (!weights.contains(name)) fail("{}: the weights lack {}", checkpoint, name);
    return weights.at(name).size(0);
  };
  const Gpt2Sizes sizes{.vocabulary = rows(kGpt2Embedding),
                        .positions = rows(kGpt2PositionTable),
                        .layers = integer("model.layers"),
                        .heads = integer("model.heads"),
                        .width = integer("model.width")};
  const double dropout =
      config.contains("model.dropout") ? stated<double>(config, "model.dropout", checkpoint) : 0;

  NewFolder folder(out);
  write_safetensors(
      folder.aside() / kForeignWeightsFile,
      export_weights(weights, gpt2_foreign_weights(sizes), kGpt2ForeignPrefix, checkpoint));
  int64_t end_of_text = last_token(sizes);
  if (const std::string& definition = files["tokenizer.json"]; definition.empty()) {
    log::warn("{}: the data came without a tokenizer, so none is exported", checkpoint);
  } else {
    const auto tokenizer = make_tokenizer(definition, (checkpoint / "tokenizer.json").string());
    write_foreign_tokenizer(folder.aside(), definition, *tokenizer, sizes.positions);
    end_of_text = tokenizer->end_of_text();
  }
  write_json(folder.aside() / "config.json", gpt2_foreign_config(sizes, dropout, end_of_text));
  folder.commit();
}

}  // namespace phasor
