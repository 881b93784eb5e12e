#include "launch/exchange/export_gpt2.h"

#include <ATen/ATen.h>

#include "checkpoints/checkpoint.h"
#include "checkpoints/foreign.h"
#include "checkpoints/new_folder.h"
#include "datasets/tokenizers/tokenizer.h"
#include "launch/exchange/foreign_tokenizer.h"
#include "launch/run/run_config.h"
#include "launch/tasks/text/text_settings.h"
#include "models/gpt2/gpt2_foreign.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {

void export_gpt2(const fs::path& checkpoint, const fs::path& out, const std::string& group) {
  require_free_folder(out);
  Checkpoint stored = read_checkpoint(checkpoint, {});
  const RunConfig config = earlier_config(stored_settings(stored, checkpoint), checkpoint);
  const auto& text = config.of<TextSettings>();
  const std::string& encoding = config.encoding.name;
  if (encoding != "learned" && encoding != "none") {
    fail(
        "{}: encoding.name = \"{}\" cannot be exported: transformers' GPT-2 computes only "
        "\"learned\" and \"none\"; any safetensors reader loads the weights from {}",
        checkpoint, encoding, checkpoint / "model.safetensors");
  }

  NamedTensors weights = read_checkpoint(checkpoint, {group}).groups.at(group);
  if (encoding == "none") {
    weights[kGpt2PositionTable] = at::zeros({text.sequence_length, text.model.width});
  }
  const auto rows = [&](const char* name) {
    if (!weights.contains(name)) fail("{}: the weights lack {}", checkpoint, name);
    return weights.at(name).size(0);
  };
  const Gpt2Sizes sizes{.vocabulary = rows(kGpt2Embedding),
                        .positions = rows(kGpt2PositionTable),
                        .layers = text.model.layers,
                        .heads = text.model.heads,
                        .width = text.model.width};

  NewFolder folder(out);
  write_safetensors(
      folder.aside() / kForeignWeightsFile,
      export_weights(weights, gpt2_foreign_weights(sizes), kGpt2ForeignPrefix, checkpoint));
  int64_t end_of_text = sizes.vocabulary - 1;  // As in GPT-2, unless a tokenizer says more.
  if (const std::string& definition = stored.files["tokenizer.json"]; definition.empty()) {
    log::warn("{}: the data came without a tokenizer, so none is exported", checkpoint);
  } else {
    const auto tokenizer = make_tokenizer(definition, (checkpoint / "tokenizer.json").string());
    write_foreign_tokenizer(folder.aside(), definition, *tokenizer, sizes.positions);
    end_of_text = tokenizer->end_of_text();
  }
  write_json(folder.aside() / "config.json",
             gpt2_foreign_config(sizes, text.model.dropout, end_of_text));
  folder.commit();
}

}  // namespace phasor
