#include "launch/tools/convert/import.h"
#include "launch/tools/convert/source.h"
#include "models/convert/language/llama.h"
#include "models/convert/vision/infer_settings.h"
#include "platform/core/error.h"

namespace phasor {

Checkpoint import_model(const std::string& source, const Settings& changes) {
  const std::optional<fs::path> path = source_file(source, "config.json");
  const Json config = path ? read_json(*path) : Json();
  if (path && !config.is_object()) fail("{}: expected a JSON object", *path);
  if (!config.contains("model_type") || is_vision_model_type(config["model_type"]))
    return import_vision(source, config, changes);
  if (is_llama_model_type(config["model_type"])) return import_llama(source, *path, changes);
  if (config["model_type"] != "gpt2") {
    fail(
        R"({}: expected "model_type": "gpt2", "llama", "qwen2", "qwen3", "vit", "swin", "clip", "siglip" or "blip-2", found {:.40})",
        *path, dump_json(config["model_type"]));
  }
  return import_gpt2(source, changes);
}

}  // namespace phasor
