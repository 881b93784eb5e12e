#pragma once

#include "models/detection/query_layers.h"
#include "platform/parameters/backward.h"

namespace phasor {

/// The flattened cells of several feature maps. A first dimension of 1 is broadcast.
struct Cells {
  /// `images` are each sample's size within `padded`; empty if there is no padding.
  Cells(const TensorList& maps, Extent padded = {}, const std::vector<Extent>& images = {});

  /// Each level's part of [batch, cells, ...].
  TensorList by_level(const at::Tensor& all) const;

  std::vector<Extent> levels;
  at::Tensor level;    ///< int64 [cells]: the one that each is in.
  at::Tensor filled;   ///< fp32 [batch, levels, 2]: the columns and rows that the image takes.
  at::Tensor centres;  ///< fp32 [batch, cells, 2]: x and y, as shares of the image.
  at::Tensor padding;  ///< bool [batch, cells, 1], or undefined for none.
};

class DeformableAttention {
 public:
  static constexpr int64_t kPoints = 4;

  DeformableAttention(ParameterStore& store, const std::string& name, const QueryShape& shape,
                      int64_t levels);

  /// `anchors` are those of `ops::deformable_attention`.
  at::Tensor operator()(const at::Tensor& stream, const at::Tensor& queries,
                        const at::Tensor& values, const Cells& cells,
                        const at::Tensor& anchors) const;

 private:
  int64_t heads_;
  Convolution sampling_;
  Convolution value_;
  Convolution output_;
  Norm norm_;
};

/// The encoder of Deformable DETR (Zhu et al. 2021), in which each cell attends around itself.
class DeformableEncoder {
 public:
  DeformableEncoder(ParameterStore& store, const std::string& name, const QueryShape& shape,
                    int64_t levels);

  /// `maps` are fp32, and `places` [batch or 1, cells, 2] are the positions to embed. Returns
  /// [batch, cells, width].
  at::Tensor operator()(const TensorList& maps, const Cells& cells, const at::Tensor& places,
                        bool activation_checkpointing) const;

 private:
  const Parameter& level_table_;
  std::vector<std::pair<DeformableAttention, FeedForward>> layers_;
};

}  // namespace phasor
