#pragma once

#include <functional>
#include <optional>
#include <string>

#include "datasets/image/readers/inventory.h"

namespace phasor {

/// Makes a unit of each row group, and reads the labels, which are numbers or strings. A file whose
/// labels are all -1 or null, as in a test split, gets no units.
void list_parquet(Listing& listing, const ImageSourceOptions& options);

/// Gives a row group's images, one per call. A row without bytes gives none.
using ParquetRows = std::function<std::optional<std::string>()>;
/// Starts on one of the row groups of a file that stays open.
using ParquetGroups = std::function<ParquetRows(int64_t group)>;

ParquetGroups open_parquet_images(const fs::path& path, const std::string& image_field);

}  // namespace phasor
