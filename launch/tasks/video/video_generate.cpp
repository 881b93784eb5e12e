#include "launch/tasks/video/responder.h"
#include "launch/tasks/video/video_settings.h"
#include "launch/trainer/config/run_config.h"
#include "launch/trainer/task/generation.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {

void VideoSettings::generate(const RunConfig& config, const StoredModel& stored,
                             const Model& declared, const GenerationRequest& request) const {
  if (!request.logits.empty())
    fail("--logits {}: serves text models, and {} is none", request.logits, stored.folder);
  const Chat stored_chat = chat_of(config, stored);
  Responder responder{dynamic_cast<const VideoModel&>(declared), stored_chat, images};
  if (responder.chat().format().only_media && !request.prompt.empty())
    log::warn("this model's chat.format leaves out the prompt");
  Frames read;
  try {
    if (request.video) read = responder.frames_of({*request.video}, frames_to_read());
  } catch (const UserError& error) {
    fail("--video {}: {}", request.video.value_or(""), error.what());
  }
  request.load_weights();
  const VisualTokens visual = request.video ? responder.see(read.images) : VisualTokens();
  request.print(
      responder.chat().tokenizer(), &responder.chat(), [&](const GenerationRequest::Emit& emit) {
        responder.generate(responder.ask(request.video ? &visual : nullptr, request.prompt),
                           request.sampling, emit);
      });
}

}  // namespace phasor
