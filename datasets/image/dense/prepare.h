#pragma once

#include "datasets/image/dense/dense_dataset.h"
#include "datasets/prepare/source_splits.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// An image that has been found, but not read.
struct AnnotatedFile {
  /// Without the image and the mask.
  AnnotatedImage record;
  fs::path image;
  fs::path mask;
  /// What an annotation file says; empty if none does.
  Extent size;
  SourceSplit split = SourceSplit::Train;
};

/// The images, annotations and classes found in the sources.
struct DenseScan {
  std::string_view kind;
  ClassMap classes;
  std::vector<int64_t> category_ids;
  /// For masks: the values that stand for no class.
  std::vector<int64_t> ignored;
  std::vector<AnnotatedFile> items;
  /// What is left out, each with its name and the reason.
  std::vector<std::string> problems;
};

struct PrepareDenseOptions {
  fs::path out;
  /// Without one, see `image_val_fraction`.
  std::optional<double> val_fraction;
  int64_t max_skipped = 0;
  int64_t threads = 0;
};

/// Checks every image and mask, and writes them to shards in the order of their names' hashes.
/// Every rank calls `scan`. Collective.
void prepare_dense(const std::function<DenseScan()>& scan, const PrepareDenseOptions& options,
                   const Communicator& world = {});

/// The split of the file or folder `name` in `folder`. The innermost word of `name` that gives one
/// decides. Without any, `folder` does if it is called just that, as in "test" or "val2017".
SourceSplit dense_split(const fs::path& name, const fs::path& folder);

}  // namespace phasor
