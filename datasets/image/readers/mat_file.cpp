#include "datasets/image/readers/mat_file.h"

#include <matio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <system_error>

#include "platform/core/error.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

using MatFile = std::unique_ptr<mat_t, int (*)(mat_t*)>;

/// libmatio opens only paths, and the bytes may come from an archive.
MatFile open_mat(std::string_view bytes) {
  const int memory = memfd_create("mat", MFD_CLOEXEC);
  if (memory < 0 || write(memory, bytes.data(), bytes.size()) != std::ssize(bytes))
    throw std::system_error(errno, std::generic_category(), "cannot hold a MAT-file in memory");
  MatFile file(Mat_Open(fmt::format("/proc/self/fd/{}", memory).c_str(), MAT_ACC_RDONLY),
               Mat_Close);
  close(memory);
  return file;
}

/// The types stand in the order of their classes, from MAT_C_DOUBLE on.
template <class... Types>
std::optional<double> first_number(const matvar_t& array) {
  std::optional<double> number;
  int kind = MAT_C_DOUBLE;
  const auto read = [&]<class T>(T value) {
    if (kind++ != array.class_type || array.nbytes < sizeof(value)) return;
    number = static_cast<double>(*static_cast<const T*>(array.data));
  };
  (read(Types{}), ...);
  return number;
}

MatValue mat_value(const matvar_t* array, const fs::path& origin) {
  if (array == nullptr || array->data == nullptr || array->isComplex != 0) return {};
  if (array->class_type != MAT_C_CHAR) {
    return {.number = first_number<double, float, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                                   uint32_t, int64_t, uint64_t>(*array)};
  }
  std::string bytes = Mat_SizeOf(array->data_type) == 2 ? "\xFF\xFE" : "";
  bytes.append(static_cast<const char*>(array->data), array->nbytes);
  return {.text = decode_text(bytes, origin, BadBytes::Replace)};
}

}  // namespace

std::vector<std::vector<MatValue>> read_mat_structs(std::string_view bytes, const std::string& name,
                                                    const fs::path& origin) {
  check_mat_limits(bytes, origin);
  const MatFile file = open_mat(bytes);
  const std::unique_ptr<matvar_t, void (*)(matvar_t*)> structs(
      file ? Mat_VarRead(file.get(), name.c_str()) : nullptr, Mat_VarFree);
  const size_t fields = Mat_VarGetNumberOfFields(structs.get());
  if (fields == 0 || structs->data == nullptr)
    fail("{}: expected a struct array called {}, found none", origin, name);
  std::vector<std::vector<MatValue>> rows(structs->nbytes / sizeof(matvar_t*) / fields);
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t field = 0; field < fields; ++field)
      rows[row].push_back(
          mat_value(Mat_VarGetStructFieldByIndex(structs.get(), field, row), origin));
  }
  return rows;
}

}  // namespace phasor
