
#include <ATen/ATen.h>

#include "checkpoints/new_folder.h"
#include "checkpoints/reader.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "launch/tasks/video/video_settings.h"
#include "launch/tools/convert/export.h"

namespace phasor {
namespace {

/// In fp32, without the part's name before their own.
void write_vision_part(CheckpointReader& reader, const std::string& group, const std::string& part,
                       const fs::path& folder) {
  const std::string prefix = part + ".";
  NamedTensors outlines;
  for (const auto& [name, shape] : reader.shapes(group)) {
    if (name.starts_with(prefix))
      outlines[name.substr(prefix.size())] = at::empty(shape, at::device(at::kMeta));
  }
  write_safetensors(folder / (part + ".safetensors"), outlines, [&](const std::string& name) {
    at::Tensor values = at::empty(outlines.at(name).sizes());
    reader.read(group, {{prefix + name, {0, values.view(-1)}}});
    return values;
  });
}

}  // namespace

void VideoSettings::export_model(const RunConfig& config, const ExportRequest& request) const {
  const Checkpoint stored = read_checkpoint(request.checkpoint, {});
  NewFolder folder(request.out);
  write_language_model(
      {request, config, model.language, stored.file(kTokenizerFile), chat, sequence_length},
      folder.aside());
  const fs::path vision = folder.aside() / "vision";
  create_folder(vision);
  CheckpointReader reader(request.checkpoint);
  for (const char* part : {"tower", "connector"})
    write_vision_part(reader, config.weights_group(), part, vision);
  write_file_atomically(vision / "config.toml", stored.file("config.toml"));
  folder.commit();
}

}  // namespace phasor
