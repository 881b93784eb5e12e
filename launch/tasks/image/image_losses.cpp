#include "datasets/image/classification/image_dataset.h"
#include "launch/tasks/image/image_evaluator.h"
#include "platform/profile/span.h"

namespace phasor {

at::Tensor image_losses(const at::Tensor& logits, const Batch& batch,
                        const ImageLossOptions& options) {
  const profile::Span span("loss", profile::Part::Loss);
  const at::Tensor classes = at::arange(logits.size(1), logits.options().dtype(at::kLong));
  const auto one_hot = [&](const char* name) {
    return batch.tensors.at(name).unsqueeze(1).eq(classes).to(at::kFloat);
  };
  at::Tensor targets = one_hot("labels");
  if (batch.tensors.contains("weights")) {
    const at::Tensor weights = batch.tensors.at("weights").unsqueeze(1);
    targets = (targets * weights) + (one_hot("partner_labels") * (1 - weights));
  }
  const bool is_binary = options.name == "binary";
  if (is_binary) targets = targets.gt(0).to(at::kFloat);
  targets = (targets * (1 - options.smoothing)) +
            (options.smoothing / static_cast<double>(logits.size(1)));
  return is_binary ? (at::softplus(logits) - (targets * logits)).mean(1)
                   : -(targets * logits.log_softmax(1)).sum(1);
}

}  // namespace phasor
