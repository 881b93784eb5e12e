#pragma once

#include <caffe2/serialize/inline_container.h>

#include <array>
#include <vector>

#include "tests/support/folder.h"

namespace phasor {

inline std::string raw_bytes(auto value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}
inline std::string pickled_text(const std::string& text) {
  return "X" + raw_bytes(static_cast<uint32_t>(text.size())) + text;
}
inline std::string pickled_integer(int64_t value) { return "\x8a\x08" + raw_bytes(value); }
inline std::string pickled_tuple(const std::vector<int64_t>& values) {
  std::string items;
  for (const int64_t value : values) items += pickled_integer(value);
  return "(" + items + "t";
}
inline std::string whole_pickle(const std::string& body) { return "\x80\x02" + body + "."; }

/// A file with one tensor "w", a view of the numbers 0 to 5.
struct PickledView {
  int64_t offset = 1;
  std::vector<int64_t> shape{2, 2};
  std::vector<int64_t> strides{1, 3};
  int64_t elements = 6;
  std::string storage_class = "FloatStorage";
  std::string key = "0";
  std::string more_entries;

  std::string pickle() const {
    const std::string storage = "(" + pickled_text("storage") + "ctorch\n" + storage_class + "\n" +
                                pickled_text(key) + pickled_text("cpu") +
                                pickled_integer(elements) + "tQ";
    return whole_pickle("}(" + pickled_text("w") + "ctorch._utils\n_rebuild_tensor_v2\n(" +
                        storage + pickled_integer(offset) + pickled_tuple(shape) +
                        pickled_tuple(strides) + "\x89}tR" + more_entries + "u");
  }
  static std::string values() { return raw_bytes(std::array<float, 6>{0, 1, 2, 3, 4, 5}); }

  std::string unzipped() const {
    return whole_pickle("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") +
           whole_pickle(pickled_integer(1001)) +
           whole_pickle("}" + pickled_text("little_endian") + "\x88s") + pickle() +
           whole_pickle("]" + pickled_text("0") + "a") + raw_bytes(int64_t{6}) + values();
  }

  fs::path save(const test::Folder& folder, bool zipped) const {
    if (!zipped) return folder.write("w.pth", unzipped());
    caffe2::serialize::PyTorchStreamWriter zip((folder / "w.pth").string());
    zip.writeRecord("data.pkl", pickle().data(), pickle().size());
    zip.writeRecord("data/0", values().data(), values().size());
    zip.writeEndOfFile();
    return folder / "w.pth";
  }
};

}  // namespace phasor
