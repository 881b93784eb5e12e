#pragma once

#include <c10/core/ScalarType.h>

#include <map>

#include "checkpoints/formats/pickle.h"

/// What the pickle of a torch.save file says of its tensors.
namespace phasor {

/// A run of elements that the file holds outside its pickle. Tensors may share one.
struct TorchStorage {
  std::string key;
  at::ScalarType type = at::kFloat;
  int64_t elements = 0;

  uint64_t bytes() const { return elements * c10::elementSize(type); }
};

/// A view that lies within its storage. Offset and strides count elements.
struct TorchTensor {
  TorchStorage storage;
  int64_t offset = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

/// The storage that a persistent id names, which must fit into a file of `file_bytes`.
TorchStorage torch_storage(const Pickle& pickle, const PickleNode& id, uint64_t file_bytes,
                           const std::string& origin);

/// The tensors under `model` or `state_dict`, or else at the top: at most 65,536, of at most 16
/// dimensions, and together at most 8 times as large as the file, since views may overlap.
std::map<std::string, TorchTensor> torch_state_dict(const Pickle& pickle, uint64_t file_bytes,
                                                    const std::string& origin);

}  // namespace phasor
