#include "checkpoints/formats/safetensors.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "platform/core/error.h"
#include "platform/core/output_file.h"

namespace phasor {
namespace {

static_assert(std::endian::native == std::endian::little);

using Entry = SafetensorsReader::Entry;

constexpr uint64_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
constexpr size_t kMaxDimensions = 16;
constexpr const char* kMetadata = "__metadata__";

constexpr std::array<std::pair<std::string_view, at::ScalarType>, 13> kTypes{{
    {"F64", at::kDouble},
    {"F32", at::kFloat},
    {"F16", at::kHalf},
    {"BF16", at::kBFloat16},
    {"I64", at::kLong},
    {"I32", at::kInt},
    {"I16", at::kShort},
    {"I8", at::kChar},
    {"U64", at::kUInt64},
    {"U32", at::kUInt32},
    {"U16", at::kUInt16},
    {"U8", at::kByte},
    {"BOOL", at::kBool},
}};

bool is_list_of_sizes(const Json& entry, const char* key) {
  return entry.contains(key) && entry[key].is_array() &&
         std::all_of(entry[key].begin(), entry[key].end(), [](const Json& size) {
           return size.is_number_unsigned() &&
                  size.get<uint64_t>() <= uint64_t{std::numeric_limits<int64_t>::max()};
         });
}

uint64_t bytes_of(const Entry& entry, const std::string& origin) {
  auto extent = static_cast<int64_t>(c10::elementSize(entry.type));
  bool empty = false;
  for (const int64_t size : entry.shape) {
    empty = empty || size == 0;
    if (__builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent)) {
      fail("{} has the impossible shape {}", origin, entry.shape);
    }
  }
  return empty ? 0 : static_cast<uint64_t>(extent);
}

Entry parse_entry(const Json& json, uint64_t data_start, const std::string& origin) {
  if (!json.contains("dtype") || !is_list_of_sizes(json, "shape") ||
      json["shape"].size() > kMaxDimensions || !is_list_of_sizes(json, "data_offsets") ||
      json["data_offsets"].size() != 2) {
    fail("{}: expected a dtype, a shape of at most {} sizes and two data_offsets", origin,
         kMaxDimensions);
  }
  const auto begin = json["data_offsets"][0].get<int64_t>();
  const auto end = json["data_offsets"][1].get<int64_t>();
  Entry entry{.type = safetensors_type(json["dtype"], origin),
              .shape = json["shape"].get<std::vector<int64_t>>(),
              .offset = data_start + static_cast<uint64_t>(begin)};
  entry.bytes = bytes_of(entry, origin);
  if (std::cmp_not_equal(end - begin, entry.bytes)) {
    fail("{} of shape {} needs {} bytes, but its data_offsets span {}", origin, entry.shape,
         entry.bytes, end - begin);
  }
  return entry;
}

void check_coverage(const std::map<std::string, Entry>& entries, uint64_t data_start,
                    uint64_t file_bytes, const fs::path& path) {
  std::vector<std::tuple<uint64_t, uint64_t, std::string_view>> spans;
  spans.reserve(entries.size());
  for (const auto& [name, entry] : entries) spans.emplace_back(entry.offset, entry.bytes, name);
  std::ranges::sort(spans);
  uint64_t end = data_start;
  for (const auto& [offset, bytes, name] : spans) {
    if (offset != end) {
      fail("{}: tensor {} starts at byte {}; expected {}, with no gap or overlap", path, name,
           offset, end);
    }
    end += bytes;
  }
  if (end != file_bytes) {
    fail("{}: {}: its header describes {} bytes, found {}", path,
         end > file_bytes ? "cut short" : "too long", end, file_bytes);
  }
}

}  // namespace

at::ScalarType safetensors_type(const Json& name, const std::string& origin) {
  std::vector<std::string_view> known;
  for (const auto& [candidate, type] : kTypes) {
    if (name == candidate) return type;
    known.push_back(candidate);
  }
  fail("{} has dtype {:.40}; expected one of {}", origin, dump_json(name), fmt::join(known, ", "));
}

std::string_view safetensors_type_name(at::ScalarType type) {
  for (const auto& [name, candidate] : kTypes) {
    if (candidate == type) return name;
  }
  throw std::invalid_argument(fmt::format("cannot store tensors of type {}", c10::toString(type)));
}

WrittenSafetensors write_safetensors(const fs::path& path, const NamedTensors& tensors,
                                     const TensorSource& source) {
  // Wide types go first, so that every tensor is aligned for readers that map the file.
  std::vector<std::pair<std::string, at::Tensor>> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& named) { return named.second.element_size(); });
  Json header;
  header[kMetadata]["format"] = "pt";  // transformers refuses a file without it.
  uint64_t data_bytes = 0;
  for (const auto& [name, tensor] : ordered) {
    header[name] = {{"dtype", safetensors_type_name(tensor.scalar_type())},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {data_bytes, data_bytes + tensor.nbytes()}}};
    data_bytes += tensor.nbytes();
  }
  std::string text = header.dump();
  text.append((kLengthBytes - text.size() % kLengthBytes) % kLengthBytes, ' ');
  const uint64_t header_bytes = text.size();

  OutputFile file(path, OutputFile::Mode::Replace);
  FileDigester digester;
  const auto put = [&](const void* data, size_t bytes) {
    file.write({static_cast<const char*>(data), bytes});
    digester.add({static_cast<const char*>(data), bytes});
  };
  put(&header_bytes, kLengthBytes);
  put(text.data(), text.size());
  WrittenSafetensors written;
  for (const auto& [name, tensor] : ordered) {
    written.offsets[name] =
        kLengthBytes + header_bytes + header[name]["data_offsets"][0].get<uint64_t>();
    const at::Tensor host =
        (tensor.is_meta() ? source(name) : tensor).detach().to(at::kCPU).contiguous();
    TORCH_CHECK(host.sizes() == tensor.sizes() && host.dtype() == tensor.dtype(), name,
                " is not as it was announced");
    put(host.const_data_ptr(), host.nbytes());
  }
  file.close();
  written.digest = digester.finish();
  return written;
}

NamedTensors read_safetensors(const fs::path& path) {
  SafetensorsReader reader(path);
  NamedTensors tensors;
  for (const auto& [name, entry] : reader.entries()) tensors[name] = reader.read(name);
  return tensors;
}

SafetensorsReader::SafetensorsReader(fs::path path)
    : path_(std::move(path)), file_(std::make_unique<InputFile>(path_)) {
  const auto file_bytes = static_cast<uint64_t>(file_->size());
  if (file_bytes < kLengthBytes) fail("{}: not safetensors: only {} bytes", path_, file_bytes);
  const std::string start = file_->read(0, kLengthBytes);
  if (start == "version ") {
    fail("{}: this is a Git LFS pointer, not the weights; run `git lfs pull`", path_);
  }
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, start.data(), kLengthBytes);
  const uint64_t limit = std::min(kMaxHeaderBytes, file_bytes - kLengthBytes);
  if (header_bytes > limit) {
    fail("{}: not safetensors, or cut short: expected a header of at most {} bytes, found {}",
         path_, limit, header_bytes);
  }
  const Json header =
      parse_json(file_->read(kLengthBytes, header_bytes), path_.string() + ": header");
  if (!header.is_object()) fail("{}: expected a JSON object as the header", path_);
  const uint64_t data_start = kLengthBytes + header_bytes;
  for (const auto& item : header.items()) {
    if (item.key() == kMetadata) continue;
    entries_[item.key()] =
        parse_entry(item.value(), data_start, fmt::format("{}: tensor {}", path_, item.key()));
  }
  check_coverage(entries_, data_start, file_bytes, path_);
}

at::Tensor SafetensorsReader::read(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("{}: has no tensor {}", path_, name);
  const Entry& entry = found->second;
  at::Tensor tensor = at::empty(entry.shape, entry.type);
  file_->read_into(entry.offset, {static_cast<char*>(tensor.mutable_data_ptr()), entry.bytes});
  return tensor;
}

}  // namespace phasor
