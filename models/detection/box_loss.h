#pragma once

#include "platform/core/random.h"
#include "platform/train/loss.h"

/// DINO's losses. A box is (centre x, centre y, width, height), as fractions of the image.
namespace phasor {

/// The ground truth of one image, in host memory.
struct Objects {
  at::Tensor boxes;   ///< fp32 [count, 4].
  at::Tensor labels;  ///< int64 [count].

  int64_t count() const { return labels.size(0); }
};

struct BoxPredictions {
  at::Tensor logits;  ///< fp32 [batch, layers, queries, classes].
  at::Tensor boxes;   ///< fp32 [batch, layers, queries, 4].
};

/// Generalised IoU (Rezatofighi et al. 2019) of boxes [..., 4] that broadcast.
at::Tensor generalised_iou(const at::Tensor& first, const at::Tensor& second);

/// The weighted focal, L1 and GIoU losses as float64 [3], summed over layers and images, once the
/// queries are matched to the `objects`.
at::Tensor matched_losses(const BoxPredictions& predicted, const std::vector<Objects>& objects);

/// The same for each image's denoising queries, from `noised`, averaged over its groups.
at::Tensor denoising_losses(const BoxPredictions& predicted, const std::vector<Objects>& objects,
                            const std::vector<Objects>& queries);

struct DenoisingOptions {
  int64_t pairs = 100;
  double label_noise = 0.5;
  double box_noise = 1;
};

/// Contrastive denoising queries, in as many groups as make up `options.pairs`, and at least one. A
/// group has a positive copy of each object, with little noise, then a negative one, with more.
Objects noised(const Objects& objects, int64_t classes, const DenoisingOptions& options,
               RandomKey key);

}  // namespace phasor
