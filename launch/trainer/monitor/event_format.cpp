#include "launch/trainer/monitor/event_format.h"

#include <array>
#include <bit>
#include <chrono>
#include <cstring>

namespace phasor {
namespace {

// Field numbers of tensorflow.Event, Summary, Summary.Value and SessionLog.
constexpr int kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7;
constexpr int kValue = 1;
constexpr int kTag = 1, kSimpleValue = 2;
constexpr int kStatus = 1, kStatusStart = 1;

enum Wire : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

// A frame is the length, its checksum, the event and its checksum.
constexpr size_t kFrameHead = sizeof(uint64_t) + sizeof(uint32_t);
constexpr size_t kFrameBytes = kFrameHead + sizeof(uint32_t);
// Our events start with the wall time and then the step.
constexpr size_t kStepOffset = 1 + sizeof(double) + 1;

template <class T>
std::string raw(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

std::string varint(uint64_t value) {
  std::string out;
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  return out + static_cast<char>(value);
}

std::string key(int field, Wire wire) { return varint((field << 3) | wire); }

std::string delimited(int field, const std::string& bytes) {
  return key(field, Delimited) + varint(bytes.size()) + bytes;
}

// CRC-32C, rotated and shifted as TFRecord asks.
std::string masked_crc(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78U);
  }
  return raw(std::rotr(~crc, 15) + 0xA282EAD8U);
}

std::string frame(const std::string& event) {
  const std::string length = raw(uint64_t{event.size()});
  return length + masked_crc(length) + event + masked_crc(event);
}

std::string record(int64_t step, int field, const std::string& content) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return frame(key(kWallTime, Fixed64) + raw(now.count()) + key(kStep, Varint) + varint(step) +
               delimited(field, content));
}

int64_t step_of(std::string_view event) {
  uint64_t step = 0;
  for (size_t at = kStepOffset, shift = 0; at < event.size() && shift < 64; ++at, shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(event[at]);
    step |= (byte & 0x7F) << shift;
    if (byte < 0x80) break;
  }
  return static_cast<int64_t>(step);
}

}  // namespace

std::string encode_event_header(int64_t first_step) {
  return record(0, kFileVersion, "brain.Event:2") +
         record(first_step, kSessionLog, key(kStatus, Varint) + varint(kStatusStart));
}

std::string encode_scalar_event(int64_t step, const Scalars& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    summary += delimited(
        kValue, delimited(kTag, tag) + key(kSimpleValue, Fixed32) + raw(static_cast<float>(value)));
  }
  return record(step, kSummary, summary);
}

size_t event_bytes_until(std::string_view file, int64_t step) {
  std::string_view rest = file;
  while (rest.size() >= kFrameBytes) {
    uint64_t length = 0;
    std::memcpy(&length, rest.data(), sizeof(length));
    if (length > rest.size() - kFrameBytes) break;
    const std::string event(rest.substr(kFrameHead, length));
    if (!rest.starts_with(frame(event)) || step_of(event) > step) break;
    rest.remove_prefix(kFrameBytes + length);
  }
  return file.size() - rest.size();
}

}  // namespace phasor
