#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoints/formats/digest.h"
#include "platform/core/input_file.h"
#include "platform/core/json.h"
#include "platform/core/named_tensors.h"

/// Hugging Face's safetensors format: the length of a header, the header as JSON, then the bytes
/// of each tensor, little-endian and row by row.
namespace phasor {

struct WrittenSafetensors {
  FileDigest digest;
  std::map<std::string, uint64_t> offsets;  ///< Of each tensor, from the start of the file.
};

/// Gives the values of a tensor, by name, just before they are written.
using TensorSource = std::function<at::Tensor(const std::string& name)>;

/// Writes straight to `path`, and syncs; see `partial_path` and `publish` for an atomic write.
/// Tensors may have any strides and be on any device: one at a time is copied to the host. One on
/// the meta device has only a shape and a type, and gets its values from `source`.
WrittenSafetensors write_safetensors(const fs::path& path, const NamedTensors& tensors,
                                     const TensorSource& source = {});

/// Every tensor of a file, in host memory.
NamedTensors read_safetensors(const fs::path& path);

/// The format's name of a type, such as "BF16".
std::string_view safetensors_type_name(at::ScalarType type);
/// The reverse. An unknown name is a UserError that starts with `origin`.
at::ScalarType safetensors_type(const Json& name, const std::string& origin);

/// A file whose tensors are read one by one. Opening it checks the whole header (at most 100 MB,
/// and 16 dimensions a tensor): the tensors must fill the file exactly, without gap or overlap.
class SafetensorsReader {
 public:
  struct Entry {
    at::ScalarType type = at::kFloat;
    std::vector<int64_t> shape;
    uint64_t offset = 0;  ///< From the start of the file.
    uint64_t bytes = 0;
  };

  explicit SafetensorsReader(fs::path path);

  const fs::path& path() const { return path_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  at::Tensor read(const std::string& name);

 private:
  fs::path path_;
  std::unique_ptr<InputFile> file_;
  std::map<std::string, Entry> entries_;
};

}  // namespace phasor
