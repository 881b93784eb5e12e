#pragma once

#include <memory>

#include "datasets/image/augment/options.h"
#include "datasets/image/classes.h"
#include "datasets/shards/manifest.h"
#include "datasets/shards/splits.h"
#include "platform/train/batch.h"

namespace phasor {

class Dataset;

/// A folder written by `phasor prepare images`. A record is an encoded image and its class.
///
/// A batch holds the tensors of `ops::PixelBatch` under their names, and int64 `labels`. If it is
/// mixed, it also has `partner_labels`, and in fp32 `weights` the share of each sample's own label.
/// Its counts are `images` and `tokens`. The samples may outlive this object.
class ImageDataset {
 public:
  static constexpr std::string_view kImageField = "image";
  static constexpr std::string_view kLabelField = "label";
  /// Without shards.
  static Manifest manifest_for(const ClassMap& classes);

  /// Checks the manifest, and that every shard is there and has its size. It reads no record.
  explicit ImageDataset(const fs::path& folder);

  std::string fingerprint() const;
  const ClassMap& classes() const { return classes_; }
  Splits splits() const;
  int64_t images(std::string_view split) const;
  Extent size_of_first(std::string_view split) const;

  /// All that is random in a sample depends on `seed` and its position alone. Having no image is a
  /// UserError.
  std::shared_ptr<SampleSource> training_samples(const ImageOptions& options,
                                                 const AugmentOptions& augment, uint64_t seed,
                                                 int64_t tokens_per_image,
                                                 std::string_view split = "train") const;

  /// The first `most` images of a split. Records are stored in the order of a hash, so these are a
  /// random sample.
  std::shared_ptr<SampleSource> evaluation_samples(const ImageOptions& options, Extent size,
                                                   std::string_view split, int64_t most) const;
  /// The classes that some image of a split has, ascending.
  std::vector<int64_t> classes_in(std::string_view split) const;

 private:
  std::shared_ptr<const Dataset> dataset_;
  ClassMap classes_;
};

/// Normalises, erases, mixes and patchifies a batch, through `ops::patches`.
at::Tensor patches_of(const Batch& batch, const ImageOptions& options, int64_t patch,
                      at::ScalarType precision, uint64_t seed = 0);

/// uint8 [height, width, 3], valid while the image lives.
at::Tensor tensor_view(Image& image);

}  // namespace phasor
