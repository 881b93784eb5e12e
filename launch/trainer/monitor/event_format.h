#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

/// TensorBoard's event files: TFRecord frames around `Event` protocol buffers. The few fields
/// that scalars need are encoded directly, which spares every build a protobuf compiler.
namespace phasor {

/// By tag.
using Scalars = std::map<std::string, double>;

/// The records that open a file. They tell a running TensorBoard to forget what it has read of
/// `first_step` and later.
std::string encode_event_header(int64_t first_step);

/// One record.
std::string encode_scalar_event(int64_t step, const Scalars& scalars);

/// The length of the part of a file before its first record that is torn or after `step`.
size_t event_bytes_until(std::string_view file, int64_t step);

}  // namespace phasor
