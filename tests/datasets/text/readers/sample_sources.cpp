#include "tests/datasets/text/readers/sample_sources.h"

#include "datasets/io/bytes.h"

#ifdef PHASOR_PARQUET
#include <arrow/array/builder_binary.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>

#include <stdexcept>
#endif

namespace phasor::test {

std::string megatron_index(const std::vector<int32_t>& lengths,
                           const std::vector<int64_t>& documents, char type, int64_t width) {
  std::vector<int64_t> offsets;
  int64_t offset = 0;
  for (const int32_t length : lengths) {
    offsets.push_back(offset);
    offset += length * width;
  }
  std::string index("MMIDIDX\0\0", 9);
  index += bytes_of(std::vector<int64_t>{1});
  index += type;
  index += bytes_of(std::vector<int64_t>{std::ssize(lengths), std::ssize(documents)});
  return index.append(bytes_of(lengths)).append(bytes_of(offsets)).append(bytes_of(documents));
}

#ifdef PHASOR_PARQUET

std::string arrow_stream(const std::vector<std::string>& documents, const std::string& column) {
  const auto check = [](const arrow::Status& status) {
    if (!status.ok()) throw std::runtime_error(status.ToString());
  };
  arrow::StringBuilder texts;
  for (const std::string& document : documents)
    check(document.empty() ? texts.AppendNull() : texts.Append(document));
  const auto schema = arrow::schema({arrow::field(column, arrow::utf8())});
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto writer = arrow::ipc::MakeStreamWriter(sink, schema).ValueOrDie();
  const arrow::ArrayVector columns{texts.Finish().ValueOrDie()};
  check(writer->WriteTable(*arrow::Table::Make(schema, columns), 2));
  check(writer->Close());
  return sink->Finish().ValueOrDie()->ToString();
}

#endif

}  // namespace phasor::test
