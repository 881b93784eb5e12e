#pragma once

#include <string>

#include "platform/core/json.h"

namespace phasor {

/// Describes a data set, run, checkpoint or safetensors file; `type` says which. It checks file
/// sizes, and with `verify` checksums. Damage is a UserError, except that without `verify` a run
/// lists a damaged checkpoint with its `problem`.
Json describe_path(const fs::path& path, bool verify);

bool holds_conversations(const fs::path& path);

/// `describe_dataset`, with the `sources` and an `example` record.
Json describe_conversations(const fs::path& folder, bool verify);

/// Draws frames of the first records into a PNG, one record a row. Returns each row's id and turns.
Json preview_conversations(const fs::path& folder, const fs::path& out);

/// A JSON object as indented `key  value` lines, for people. Nulls and empty values are left out,
/// numbers are rounded, and long lists are cut short.
std::string outline_text(const Json& object);

struct PreviewRequest {
  fs::path path;    ///< A data set of images or videos, or a run or checkpoint of images.
  fs::path config;  ///< For a data set; may be empty.
  std::vector<std::string> assignments;
  fs::path out;
};

/// Draws the first samples of training as the model gets them, into a PNG. Returns their labels,
/// row by row.
Json write_preview(const PreviewRequest& request);

/// The `tensors` of `describe_path`, for people. Unless `in_full`, it leaves out a checkpoint's
/// groups other than the model, and tensors that differ only in their layer's number share a row.
std::string tensor_table(const Json& tensors, bool in_full);

}  // namespace phasor
