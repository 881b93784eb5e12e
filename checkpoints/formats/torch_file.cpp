#include "checkpoints/formats/torch_file.h"

#include <ATen/ATen.h>
#include <caffe2/serialize/inline_container.h>

#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// The integer that the older format's first pickle holds.
constexpr std::string_view kTorchMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr uint64_t kTorchStartBytes = 32;

/// LibTorch reports a damaged zip with an exception of its own.
void in_zip(const fs::path& path, const std::function<void()>& work) {
  try {
    work();
  } catch (const c10::Error& error) {
    fail("{}: damaged, cut short, or a zip that torch.save did not write: {:.160}", path,
         split(error.what_without_backtrace(), '\n').front());
  }
}

std::string zip_record(caffe2::serialize::PyTorchStreamReader& zip, const std::string& name,
                       const fs::path& path) {
  const size_t size = zip.getRecordSize(name);
  if (size > kMaxPickleBytes)
    fail("{}: expected {} to have at most {} bytes, found {}", path, name, kMaxPickleBytes, size);
  std::string bytes(size, '\0');
  zip.getRecord(name, bytes.data(), size);
  return bytes;
}

void require_bytes(const fs::path& path, const std::string& name, const TorchStorage& storage,
                   uint64_t found) {
  if (found == storage.bytes()) return;
  fail("{}: damaged: the storage of {:?} should have {} bytes, found {}", path, name,
       storage.bytes(), found);
}

}  // namespace

TorchFile::TorchFile(fs::path path) : path_(std::move(path)) {
  const auto file = std::make_shared<const InputFile>(path_);
  const std::string start = file->read_up_to(0, kTorchStartBytes);
  if (start.starts_with("PK\3\4")) {
    in_zip(path_, [&] { open_zip(file->size()); });
  } else if (start.find(kTorchMagic) != std::string::npos) {
    open_sequence(file);
  } else if (start.starts_with("version ")) {
    fail("{}: this is a Git LFS pointer, not the weights; run `git lfs pull`", path_);
  } else {
    fail("{}: expected a file of torch.save, found one that starts with {:?}", path_,
         start.substr(0, 8));
  }
}

void TorchFile::open_zip(uint64_t file_bytes) {
  const auto zip = std::make_shared<caffe2::serialize::PyTorchStreamReader>(path_.string());
  if (zip->hasRecord("byteorder") && zip_record(*zip, "byteorder", path_) != "little")
    fail("{}: expected little-endian numbers", path_);
  pickle_ = read_pickle(zip_record(*zip, "data.pkl", path_), path_);
  entries_ = torch_state_dict(pickle_, file_bytes, path_);
  for (const auto& [name, tensor] : entries_)
    require_bytes(path_, name, tensor.storage, zip->getRecordSize("data/" + tensor.storage.key));
  fill_ = [zip, path = path_](const TorchStorage& storage, void* into) {
    in_zip(path, [&] { zip->getRecord("data/" + storage.key, into, storage.bytes()); });
  };
}

// Five pickles: the magic number, a version, the writer's machine, the object, and the keys of the
// storages. Then each storage, after its length.
void TorchFile::open_sequence(const std::shared_ptr<const InputFile>& file) {
  const auto file_bytes = static_cast<uint64_t>(file->size());
  const std::string start = file->read_up_to(0, kMaxPickleBytes);
  uint64_t offset = 0;
  const auto next = [&] {
    Pickle pickle = read_pickle(std::string_view(start).substr(offset), path_);
    offset += pickle.bytes;
    return pickle;
  };
  next();
  next();
  if (const Pickle machine = next(); machine.member(machine.root(), "little_endian").integer != 1)
    fail("{}: expected little-endian numbers", path_);
  pickle_ = next();
  entries_ = torch_state_dict(pickle_, file_bytes, path_);

  std::map<std::string, uint64_t> sizes;
  for (const PickleNode& node : pickle_.nodes) {
    if (node.kind != PickleNode::Kind::Persistent) continue;
    if (pickle_.item(pickle_.item(node, 0), 0).text != "storage") continue;
    const TorchStorage storage = torch_storage(pickle_, node, file_bytes, path_);
    sizes.emplace(storage.key, storage.bytes());
  }
  std::map<std::string, uint64_t> offsets;
  const Pickle keys = next();
  for (const auto item : keys.root().items) {
    const auto size = sizes.find(keys.nodes[item].text);
    if (size == sizes.end()) fail("{}: damaged: it lists a storage that nothing uses", path_);
    offsets[size->first] = offset + sizeof(int64_t);
    offset += sizeof(int64_t) + size->second;
    if (offset > file_bytes)
      fail("{}: cut short: expected at least {} bytes, found {}", path_, offset, file_bytes);
  }
  for (const auto& [name, tensor] : entries_) {
    const std::string& key = tensor.storage.key;
    if (!offsets.contains(key)) fail("{}: damaged: the storage of {:?} is missing", path_, name);
    require_bytes(path_, name, tensor.storage, sizes.at(key));
  }
  fill_ = [offsets, file](const TorchStorage& storage, void* into) {
    int64_t length = 0;
    file->read_into(offsets.at(storage.key) - sizeof(length),
                    {reinterpret_cast<char*>(&length), sizeof(length)});
    if (length != storage.elements) {
      fail("{}: damaged: expected a storage of {} elements, found {}", file->path(),
           storage.elements, length);
    }
    file->read_into(offsets.at(storage.key), {static_cast<char*>(into), storage.bytes()});
  };
}

at::Tensor TorchFile::read(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("{}: has no tensor {}", path_, name);
  const auto& [storage, offset, shape, strides] = found->second;
  if (std::ranges::count(shape, 0) > 0) return at::empty(shape, storage.type);
  if (!held_.defined() || held_key_ != storage.key || held_.scalar_type() != storage.type) {
    const at::Tensor values = at::empty({storage.elements}, storage.type);
    fill_(storage, values.mutable_data_ptr());
    held_ = values;
    held_key_ = storage.key;
  }
  return held_.as_strided(shape, strides, offset).clone(at::MemoryFormat::Contiguous);
}

std::string TorchFile::note(std::string_view path) const {
  const PickleNode* node = &pickle_.root();
  for (const std::string& name : split(path, '.')) node = &pickle_.member(*node, name);
  if (node->kind == PickleNode::Kind::Integer) return std::to_string(node->integer);
  return node->kind == PickleNode::Kind::Text ? node->text : "";
}

}  // namespace phasor
