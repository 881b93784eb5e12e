#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "checkpoints/formats/state_dict.h"
#include "platform/core/files.h"
#include "platform/core/input_file.h"

namespace phasor {

/// A file of torch.save, as a zip or in the format before it. Nothing in it is run, and only the
/// tensors that are asked for are read.
class TorchFile {
 public:
  explicit TorchFile(fs::path path);

  const std::map<std::string, TorchTensor>& entries() const { return entries_; }
  /// A contiguous copy.
  at::Tensor read(const std::string& name);
  /// The text or integer beside the weights at a path such as "args.model"; empty if there is none.
  std::string note(std::string_view path) const;

 private:
  /// Each reads the pickle and the entries, and sets `fill_`.
  void open_zip(uint64_t file_bytes);
  void open_sequence(const std::shared_ptr<const InputFile>& file);

  fs::path path_;
  Pickle pickle_;
  std::map<std::string, TorchTensor> entries_;
  std::function<void(const TorchStorage&, void*)> fill_;
  /// The last storage read, since the next tensor may share it.
  std::string held_key_;
  at::Tensor held_;
};

}  // namespace phasor
