#include <ATen/ATen.h>

#include <algorithm>

#include "checkpoints/formats/pretrained_weights.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "launch/tools/convert/import.h"
#include "launch/tools/convert/source.h"
#include "models/convert/language/gpt2.h"
#include "platform/core/error.h"
#include "platform/core/hub.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

// The folder with config.json and tokenizer.json. The weights are fetched once those are checked.
fs::path model_folder(const std::string& source) {
  if (is_hub_name(source)) {
    fs::path folder = hub_folder(source, {"config.json", "tokenizer.json"});
    try {
      return chat_folder(source);
    } catch (const UserError& error) {
      // Few GPT-2s have a template, so a cache without these files still serves offline.
      log::warn("any chat template is left unread: {}", error.what());
      return folder;
    }
  }
  std::error_code unreadable;
  if (!fs::is_directory(source, unreadable)) {
    fail("{}: not a folder; expected a Hugging Face model's folder, or hf:OWNER/NAME", source);
  }
  for (const char* file : {"config.json", "tokenizer.json"}) {
    if (!fs::exists(fs::path(source) / file, unreadable)) {
      fail("{}: has no {}; expected a model and its tokenizer as save_pretrained writes them",
           source, file);
    }
  }
  return source;
}

std::string config_of(const Gpt2Sizes& sizes) {
  return fmt::format(R"(task = "text"

[data]
sequence_length = {0}

[model]
preset = "gpt2-small"
layers = {1}
heads = {2}
width = {3}

[encoding]
name = "learned"
positions = {0}
)",
                     sizes.positions, sizes.layers, sizes.heads, sizes.width);
}

}  // namespace

Checkpoint import_gpt2(const std::string& source, const Settings& changes) {
  fs::path folder = model_folder(source);
  const fs::path config = folder / "config.json";
  const Gpt2Sizes sizes = parse_gpt2_config(read_json(config), config);

  const std::string tokenizer_path = folder / "tokenizer.json";
  const std::string tokenizer = read_tokenizer_definition(tokenizer_path);
  const std::shared_ptr<const Tokenizer> made = make_tokenizer(tokenizer, tokenizer_path);
  const int64_t tokens = made->vocabulary_size();
  if (tokens > sizes.vocabulary) {
    fail("{}: has {} tokens, but vocab_size in config.json is only {}", tokenizer_path, tokens,
         sizes.vocabulary);
  }
  if (tokens < sizes.vocabulary) {
    log::warn("{}: has {} tokens and the model {}, so data prepared with it will not fit the model",
              tokenizer_path, tokens, sizes.vocabulary);
  }

  const std::string chat = import_chat(folder, made, changes);
  if (is_hub_name(source)) folder = fetch_weights(source);
  const auto weights = std::make_shared<MappedWeights>(
      folder, gpt2_weight_mappings(sizes),
      MappedWeights::Names{kGpt2HfPrefix, "h.", kGpt2HfOutput, "Phasor's GPT-2 ties them",
                           [](const std::string& name) { return is_gpt2_mask_buffer(name); }});
  NamedTensors outlines = weights->outlines();
  for (auto& [name, outline] : outlines) outline = outline.to(at::kFloat);
  return {
      .state = {{"vocabulary", sizes.vocabulary}},
      .groups = {{"model", outlines}},
      .source = [weights](const std::string& name) { return weights->read(name).to(at::kFloat); },
      .files = {{"config.toml", config_of(sizes) + chat}, {"tokenizer.json", tokenizer}}};
}

}  // namespace phasor
