#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/shards/field.h"
#include "platform/core/files.h"

/// All use of the HDF5 library. It is not thread-safe, so each function holds one lock from before
/// its first handle opens until after its last one closes. File locking is off, because NFS and
/// Lustre often lack it.
namespace phasor::hdf5 {

using Attributes = std::map<std::string, std::string>;

struct Array {
  std::string name;  ///< "group/array"
  ValueType type;
  std::string_view bytes;
};

/// Stores each array in one contiguous piece. The same input gives the same bytes.
void write(const fs::path& path, const Attributes& attributes, const std::vector<Array>& arrays);

/// Where in its file an array lies.
struct Extent {
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct Contents {
  Attributes attributes;
  std::map<std::string, Extent> arrays;
};

/// Finds the named attributes and arrays, so that these can be read without the library.
Contents locate(const fs::path& path, const std::vector<std::string>& attributes,
                const std::vector<std::string>& arrays);

}  // namespace phasor::hdf5
