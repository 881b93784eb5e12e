#pragma once

#include "platform/core/json.h"

/// `phasor inspect`, for what `phasor prepare video` wrote.
namespace phasor {

bool holds_conversations(const fs::path& path);

/// `describe_dataset`, with the `sources` and an `example` record.
Json describe_conversations(const fs::path& folder, bool verify);

/// Draws frames of the first records into a PNG, one record a row. Returns each row's id and turns.
Json preview_conversations(const fs::path& folder, const fs::path& out);

}  // namespace phasor
