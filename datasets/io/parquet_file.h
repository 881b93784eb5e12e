#pragma once

#include "platform/core/error.h"
#include "platform/core/files.h"

#ifdef PHASOR_PARQUET

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include "platform/core/text.h"

namespace phasor {

/// Runs `work`, and turns the library's complaints into messages that name the file.
template <class Work>
auto reading_parquet(const fs::path& path, const Work& work) {
  try {
    return work();
  } catch (const parquet::ParquetException& error) {
    fail("{}: not a readable Parquet file; is it truncated or damaged? ({})", path,
         split(trim(error.what()), '\n').front());
  }
}

inline std::unique_ptr<parquet::ParquetFileReader> open_parquet(const fs::path& path) {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();  // A row group may be larger than memory.
  properties.set_buffer_size(int64_t{1} << 20);
  properties.set_page_checksum_verification(true);
  return parquet::ParquetFileReader::OpenFile(path.string(), /*memory_map=*/false, properties);
}

}  // namespace phasor

#else

namespace phasor {

[[noreturn]] inline void refuse_parquet(const fs::path& path) {
  fail("{}: this build reads no Parquet; build with -DPHASOR_PARQUET=ON", path);
}

}  // namespace phasor

#endif
