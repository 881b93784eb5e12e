#include "checkpoints/formats/state_dict.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr size_t kMaxTorchTensors = 65536;
constexpr size_t kMaxTorchDimensions = 16;
constexpr size_t kMaxTorchName = 512;
constexpr int64_t kMaxOverlap = 8;

constexpr std::array<std::pair<std::string_view, at::ScalarType>, 13> kStorageTypes{{
    {"torch.DoubleStorage", at::kDouble},
    {"torch.FloatStorage", at::kFloat},
    {"torch.HalfStorage", at::kHalf},
    {"torch.BFloat16Storage", at::kBFloat16},
    {"torch.LongStorage", at::kLong},
    {"torch.IntStorage", at::kInt},
    {"torch.ShortStorage", at::kShort},
    {"torch.CharStorage", at::kChar},
    {"torch.ByteStorage", at::kByte},
    {"torch.BoolStorage", at::kBool},
    {"torch.ComplexFloatStorage", at::kComplexFloat},
    {"torch.ComplexDoubleStorage", at::kComplexDouble},
    {"torch.storage.UntypedStorage", at::kByte},
}};

int64_t count_in(const PickleNode& node, const char* what, const std::string& origin) {
  if (node.kind != PickleNode::Kind::Integer || node.integer < 0)
    fail("{}: damaged: expected an integer from 0 for its {}", origin, what);
  return node.integer;
}

std::vector<int64_t> counts_in(const Pickle& pickle, const PickleNode& node, const char* what,
                               const std::string& origin) {
  if (node.kind != PickleNode::Kind::Sequence || node.items.size() > kMaxTorchDimensions)
    fail("{}: damaged: expected at most {} integers for its {}", origin, kMaxTorchDimensions, what);
  std::vector<int64_t> counts;
  counts.reserve(node.items.size());
  for (const auto item : node.items) counts.push_back(count_in(pickle.nodes[item], what, origin));
  return counts;
}

bool stands_for_tensor(const Pickle& pickle, const PickleNode& node) {
  return pickle.callee(node).starts_with("torch._") &&
         pickle.callee(node).find("._rebuild_") != std::string_view::npos;
}

bool lies_within_storage(const TorchTensor& tensor) {
  if (std::ranges::count(tensor.shape, 0) > 0) return true;
  int64_t last = tensor.offset;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    int64_t span = 0;
    if (__builtin_mul_overflow(tensor.shape[axis] - 1, tensor.strides[axis], &span) ||
        __builtin_add_overflow(last, span, &last))
      return false;
  }
  return last < tensor.storage.elements;
}

TorchTensor tensor_in(const Pickle& pickle, const PickleNode& node, uint64_t file_bytes,
                      const std::string& origin) {
  const bool wrapped = pickle.callee(node).starts_with("torch._utils._rebuild_parameter");
  const PickleNode& call = wrapped ? pickle.item(pickle.item(node, 1), 0) : node;
  if (pickle.callee(call) != "torch._utils._rebuild_tensor_v2") {
    fail("{}: expected a dense tensor of a common type, found one made by {:?}", origin,
         pickle.callee(call));
  }
  const PickleNode& arguments = pickle.item(call, 1);
  const TorchTensor tensor{
      .storage = torch_storage(pickle, pickle.item(arguments, 0), file_bytes, origin),
      .offset = count_in(pickle.item(arguments, 1), "offset", origin),
      .shape = counts_in(pickle, pickle.item(arguments, 2), "shape", origin),
      .strides = counts_in(pickle, pickle.item(arguments, 3), "strides", origin)};
  if (tensor.shape.size() != tensor.strides.size() || !lies_within_storage(tensor)) {
    fail("{}: damaged: shape {}, strides {} and offset {} do not fit a storage of {} elements",
         origin, tensor.shape, tensor.strides, tensor.offset, tensor.storage.elements);
  }
  if (!pickle.item(arguments, 6).entries.empty())
    fail("{}: is a negated or conjugated view; expected plain values", origin);
  return tensor;
}

const PickleNode& holder_of_tensors(const Pickle& pickle, const std::string& origin) {
  const PickleNode& root = pickle.root();
  for (const PickleNode* holder :
       {&pickle.member(root, "model"), &pickle.member(root, "state_dict"), &root}) {
    const auto is_tensor = [&](const auto& entry) {
      return stands_for_tensor(pickle, pickle.nodes[entry.second]);
    };
    if (std::ranges::any_of(holder->entries, is_tensor)) return *holder;
  }
  fail(R"({}: expected a state dict at the top, or under "model" or "state_dict"; found none)",
       origin);
}

}  // namespace

TorchStorage torch_storage(const Pickle& pickle, const PickleNode& id, uint64_t file_bytes,
                           const std::string& origin) {
  // "storage", its class, its key, its device and its length.
  const PickleNode& fields = pickle.item(id, 0);
  const PickleNode& key = pickle.item(fields, 2);
  if (id.kind != PickleNode::Kind::Persistent || pickle.item(fields, 0).text != "storage" ||
      key.kind != PickleNode::Kind::Text || key.text.size() > kMaxTorchName ||
      !pickle.item(fields, 5).items.empty()) {
    fail("{}: damaged: expected the id of a whole storage", origin);
  }
  const std::string_view name = pickle.item(fields, 1).text;
  for (const auto& [candidate, type] : kStorageTypes) {
    if (name != candidate) continue;
    const int64_t elements = count_in(pickle.item(fields, 4), "storage's length", origin);
    if (std::cmp_greater(elements, file_bytes / c10::elementSize(type))) {
      fail("{}: damaged or cut short: a storage claims {} elements, in a file of {} bytes", origin,
           elements, file_bytes);
    }
    return {key.text, type, elements};
  }
  fail("{}: expected a storage of plain numbers, found {:?}", origin, name.substr(0, 80));
}

std::map<std::string, TorchTensor> torch_state_dict(const Pickle& pickle, uint64_t file_bytes,
                                                    const std::string& origin) {
  const PickleNode& holder = holder_of_tensors(pickle, origin);
  if (holder.entries.size() > kMaxTorchTensors) {
    fail("{}: expected at most {} tensors, found {}", origin, kMaxTorchTensors,
         holder.entries.size());
  }
  std::map<std::string, TorchTensor> tensors;
  double bytes = 0;
  for (const auto& [key, value] : holder.entries) {
    if (!stands_for_tensor(pickle, pickle.nodes[value])) continue;
    const std::string& name = pickle.nodes[key].text;
    if (name.empty() || name.size() > kMaxTorchName)
      fail("{}: expected each tensor's name to be a text of 1 to {} bytes", origin, kMaxTorchName);
    const TorchTensor& tensor = tensors[name] = tensor_in(
        pickle, pickle.nodes[value], file_bytes, fmt::format("{}: tensor {:?}", origin, name));
    auto own = static_cast<double>(c10::elementSize(tensor.storage.type));
    for (const int64_t size : tensor.shape) own *= static_cast<double>(std::max<int64_t>(size, 1));
    bytes += own;
    if (bytes > static_cast<double>(kMaxOverlap * file_bytes)) {
      fail("{}: with {:?} of shape {}, the tensors claim over {} times the file's {} bytes", origin,
           name, tensor.shape, kMaxOverlap, file_bytes);
    }
  }
  return tensors;
}

}  // namespace phasor
