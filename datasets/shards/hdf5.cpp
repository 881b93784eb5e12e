#include "datasets/shards/hdf5.h"

#include <unistd.h>

#include <array>
#include <highfive/H5File.hpp>
#include <highfive/H5Utility.hpp>
#include <mutex>

#include "platform/core/error.h"
#include "platform/core/storage_error.h"

namespace phasor::hdf5 {
namespace {

namespace h5 = HighFive;

class Guard {
  static std::mutex& mutex() {
    static std::mutex instance;
    return instance;
  }
  std::scoped_lock<std::mutex> lock_{mutex()};
  h5::SilenceHDF5 silence_;
};

struct NoLocking {
  static void apply(hid_t list) { H5Pset_file_locking(list, false, true); }
};

/// A buffered write fails only when its data set closes, which HDF5 does not survive.
struct NoWriteBuffer {
  static void apply(hid_t list) { H5Pset_sieve_buf_size(list, 0); }
};

struct NoTimestamps {
  static void apply(hid_t list) { H5Pset_obj_track_times(list, false); }
};

template <class List, class Property>
List list_with(const Property& property) {
  List list;
  list.add(property);
  return list;
}

h5::DataType stored_type(ValueType type) {
  // In the order of ValueType.
  constexpr std::array kMakers{h5::create_datatype<uint8_t>,  h5::create_datatype<uint16_t>,
                               h5::create_datatype<uint32_t>, h5::create_datatype<uint64_t>,
                               h5::create_datatype<int32_t>,  h5::create_datatype<int64_t>,
                               h5::create_datatype<float>,    h5::create_datatype<double>};
  return kMakers.at(static_cast<size_t>(type))();
}

void write_array(h5::File& file, const Array& array) {
  const std::string group = array.name.substr(0, array.name.find('/'));
  if (!file.exist(group)) file.createGroup(group, list_with<h5::GroupCreateProps>(NoTimestamps()));
  const h5::DataType type = stored_type(array.type);
  const h5::DataSpace space({array.bytes.size() / type.getSize()});
  h5::DataSet stored = file.createDataSet(array.name, space, type,
                                          list_with<h5::DataSetCreateProps>(NoTimestamps()));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the data set knows the size
  if (!array.bytes.empty()) stored.write_raw(array.bytes.data(), type);
}

/// HDF5 does not sync, and does not survive a `close` that fails. Closing a duplicate of its
/// descriptor brings out the same errors.
void sync_written(const h5::File& file, const fs::path& path) {
  void* descriptor = nullptr;
  if (H5Fget_vfd_handle(file.getId(), H5P_DEFAULT, &descriptor) < 0)
    throw_storage_error(EIO, path, "write");
  const int own = *static_cast<int*>(descriptor);
  if (fsync(own) != 0 || close(dup(own)) != 0) throw_storage_error(errno, path, "write");
}

}  // namespace

void write(const fs::path& path, const Attributes& attributes, const std::vector<Array>& arrays) {
  const Guard guard;
  try {
    auto access = list_with<h5::FileAccessProps>(NoLocking());
    access.add(NoWriteBuffer());
    // The oldest layout whose own structures carry checksums.
    access.add(h5::FileVersionBounds(H5F_LIBVER_V18, H5F_LIBVER_V18));
    h5::File file(path.string(), h5::File::Truncate, list_with<h5::FileCreateProps>(NoTimestamps()),
                  access);
    for (const auto& [name, value] : attributes) {
      // A fixed-length string lies in the checksummed header; one of variable length does not.
      const h5::FixedLengthStringType type(value.size(), h5::StringPadding::NullPadded);
      file.createAttribute(name, h5::DataSpace::Scalar(), type).write_raw(value.data(), type);
    }
    for (const Array& array : arrays) write_array(file, array);
    file.flush();
    sync_written(file, path);
  } catch (const h5::Exception& error) {
    throw std::runtime_error(
        fmt::format("{}: cannot write (is the disk full?): {}", path, error.what()));
  }
}

Contents locate(const fs::path& path, const std::vector<std::string>& attributes,
                const std::vector<std::string>& arrays) {
  const Guard guard;
  try {
    const h5::File file(path.string(), h5::File::ReadOnly,
                        list_with<h5::FileAccessProps>(NoLocking()));
    Contents contents;
    for (const std::string& name : attributes) {
      const h5::Attribute attribute = file.getAttribute(name);
      std::string value(attribute.getStorageSize(), '\0');
      attribute.read_raw(value.data(), attribute.getDataType());
      contents.attributes[name] = value;
    }
    for (const std::string& name : arrays) {
      const h5::DataSet stored = file.getDataSet(name);
      const auto bytes = static_cast<int64_t>(stored.getStorageSize());
      contents.arrays[name] = {bytes == 0 ? 0 : static_cast<int64_t>(stored.getOffset()), bytes};
    }
    return contents;
  } catch (const h5::Exception& error) {
    fail(
        "{}: damaged, or not a shard; copy it again, or repair it with the same `phasor prepare` "
        "(HDF5: {})",
        path, error.what());
  }
}

}  // namespace phasor::hdf5
