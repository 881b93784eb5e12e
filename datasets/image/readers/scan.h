#pragma once

#include "datasets/image/readers/inventory.h"

namespace phasor {

/// Finds the images in the sources, apart from the folder `out`, with their splits and classes.
/// Every mistake in labels surfaces here, before any image is decoded. With `validation_only`,
/// the training split joins the validation split.
Catalog scan_images(const ImageSourceOptions& options, const fs::path& out, bool validation_only,
                    int threads);

}  // namespace phasor
