#include "checkpoints/reader.h"

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include <cstring>

#include "checkpoints/formats/safetensors.h"

namespace phasor {
namespace {

/// The most that is held on its way to another type or device.
constexpr int64_t kStagedElements = 1 << 22;

}  // namespace

CheckpointReader::CheckpointReader(fs::path folder)
    : folder_(std::move(folder)), manifest_(read_checkpoint_manifest(folder_)) {}

const std::map<std::string, StoredTensor>& CheckpointReader::tensors(
    const std::string& group) const {
  if (const auto found = manifest_.groups.find(group); found != manifest_.groups.end()) {
    return found->second;
  }
  std::vector<std::string> names;
  names.reserve(manifest_.groups.size());
  for (const auto& [name, tensors] : manifest_.groups) names.push_back(name);
  fail("{}: expected the tensors of {}, but this checkpoint holds only: {}", folder_, group,
       fmt::join(names, ", "));
}

Shapes CheckpointReader::shapes(const std::string& group) const {
  Shapes named;
  for (const auto& [name, stored] : tensors(group)) named[name] = stored.shape;
  return named;
}

void CheckpointReader::read(const std::string& group, const NamedPieces& pieces) {
  for (const auto& [name, stored] : tensors(group)) {
    if (const auto piece = pieces.find(name); piece != pieces.end())
      read_piece(stored, piece->second);
  }
}

NamedTensors CheckpointReader::read(const std::string& group) {
  NamedTensors named;
  for (const auto& [name, stored] : tensors(group)) {
    named[name] = at::empty(stored.shape, safetensors_type(stored.dtype, folder_.string()));
    read_piece(stored, {0, named[name].view(-1)});
  }
  return named;
}

void CheckpointReader::read_piece(const StoredTensor& stored, const TensorPiece& piece) {
  const int64_t end =
      std::min(piece.first + piece.values.numel(), c10::multiply_integers(stored.shape));
  if (end <= piece.first) return;
  const at::Tensor target = piece.values.narrow(0, 0, end - piece.first);
  const at::ScalarType type = safetensors_type(stored.dtype, folder_.string());
  const bool direct = target.is_cpu() && target.scalar_type() == type;
  if (!direct && target.numel() > kStagedElements) {
    int64_t first = piece.first;
    for (const at::Tensor& part : target.split(kStagedElements))
      read_piece(stored, {std::exchange(first, first + part.numel()), part});
    return;
  }
  const at::Tensor host = direct ? target : at::empty(target.sizes(), type);
  const int64_t size = host.element_size();
  for (const StoredPiece& source : stored.pieces) {
    const int64_t from = std::max(source.first, piece.first);
    const int64_t to = std::min(source.first + source.count, end);
    if (from >= to) continue;
    read_bytes(source.file, source.offset + ((from - source.first) * size),
               static_cast<char*>(host.data_ptr()) + ((from - piece.first) * size),
               (to - from) * size);
  }
  if (!direct) target.copy_(host);
}

void CheckpointReader::read_bytes(const std::string& file, uint64_t offset, char* into,
                                  uint64_t bytes) {
  const uint64_t size = manifest_.files.at(file).bytes;
  if (offset > size || bytes > size - offset) {
    damaged("{}: the manifest places a tensor past the end of this file", folder_ / file);
  }
  for (uint64_t done = 0; done < bytes;) {
    const std::string& content = block(file, (offset + done) / FileDigest::kBlockBytes);
    done += content.copy(into + done, bytes - done, (offset + done) % FileDigest::kBlockBytes);
  }
}

const std::string& CheckpointReader::block(const std::string& file, uint64_t index) {
  if (held_.first == file && held_.second == index) return block_;
  const fs::path path = folder_ / file;
  const FileDigest& digest = manifest_.files.at(file);
  if (std::exchange(held_, {}).first != file) {
    verify_size(path, digest);
    file_ = std::make_unique<InputFile>(path);
  }
  const uint64_t start = index * FileDigest::kBlockBytes;
  block_.resize(std::min(FileDigest::kBlockBytes, digest.bytes - start));
  file_->read_into(static_cast<int64_t>(start), block_);
  if (digest.blocks.compare(index * FileDigest::kDigits, FileDigest::kDigits,
                            checksum_of(block_)) != 0) {
    damaged("{}: damaged: the {} bytes from byte {} fail their checksum", path, block_.size(),
            start);
  }
  held_ = {file, index};
  return block_;
}

}  // namespace phasor
