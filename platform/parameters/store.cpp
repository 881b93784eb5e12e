#include "platform/parameters/store.h"

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>

#include "platform/device/release.h"

namespace phasor {

ParameterStore::BlockScope::BlockScope(ParameterStore& store, bool is_table) : store_(store) {
  store.order_.forward.push_back(store.order_.blocks.size());
  store.order_.blocks.push_back({store.prefix_, is_table});
  store.in_block_ = true;
}

const Parameter& ParameterStore::add(ParameterSpec spec) {
  TORCH_CHECK(buckets_.empty(), "parameter ", spec.name, " is declared after allocation");
  spec.name.insert(0, prefix_);
  for (const Parameter& other : parameters_) {
    TORCH_CHECK(other.spec().name != spec.name, "parameter ", spec.name, " is declared twice");
  }
  const bool is_matrix = spec.shape.size() > 1 && !spec.fp32;
  Parameter& added = parameters_.emplace_back(std::move(spec), parameters_.size(), *this);
  if (in_block_ && is_matrix) added.block_ = order_.blocks.size() - 1;
  return added;
}

void ParameterStore::with_prefix(const std::string& prefix, const std::function<void()>& declare) {
  const std::string outer = std::exchange(prefix_, prefix_ + prefix);
  declare();
  prefix_ = outer;
}

void ParameterStore::freeze(const NameChoice& chosen) {
  TORCH_CHECK(buckets_.empty(), "parameters are frozen after allocation");
  for (Parameter& parameter : parameters_) parameter.frozen_ |= chosen(parameter.spec().name);
}

BlockGathers::Buffer ParameterStore::place(const Bucket& bucket, size_t index,
                                           at::ScalarType precision) {
  const at::TensorOptions options = at::device(device_).dtype(bucket.fp32 ? at::kFloat : precision);
  const at::Tensor whole = at::empty({bucket.extent}, options);
  for (const auto& [member, offset] : bucket.members) {
    Parameter& parameter = parameters_[member];
    parameter.bucket_ = index;
    parameter.offset_ = offset;
    parameter.is_gathered_on_use_ = bucket.block.has_value();
    // variable_data gives a leaf of its own, which later writes to the buffer do not invalidate.
    parameter.value_ = parameter.padded_view(whole).variable_data();
  }
  if (!bucket.block) return {whole, own_shard(whole.zero_())};
  release_memory(whole);
  return {whole, at::zeros({bucket.extent / shards()}, options)};
}

void ParameterStore::allocate(at::Device device, at::ScalarType precision, Sharding sharding,
                              int64_t bucket_elements) {
  TORCH_CHECK(buckets_.empty(), "the parameters are allocated twice");
  device_ = device;
  if (sharding.group && sharding.group->size() > 1) sharding_ = std::move(sharding);
  buckets_ = plan_buckets(parameters_, shards(), sharding_.weights, bucket_elements);
  gathering_.resize(buckets_.size());
  std::vector<std::vector<BlockGathers::Buffer>> by_block(order_.blocks.size());
  for (const Bucket& bucket : buckets_) {
    compute_.push_back(place(bucket, compute_.size(), precision));
    master_.push_back(compute_.back().shard.to(at::kFloat));
    if (bucket.block) by_block[*bucket.block].push_back(compute_.back());
  }
  if (sharding_.weights) {
    for (const Bucket& bucket : plan_frozen_buckets(parameters_, shards())) {
      const BlockGathers::Buffer buffer = place(bucket, frozen_.size(), precision);
      frozen_.push_back(buffer.shard);
      by_block[bucket.block.value()].push_back(buffer);
    }
    gathers_ = std::make_unique<BlockGathers>(order_, std::move(by_block), sharding_.group,
                                              [this](size_t block) {
                                                if (sink_ != nullptr) sink_->reached(block);
                                              });
  }
  for (Parameter& parameter : parameters_) {
    if (parameter.value_.defined()) continue;
    parameter.value_ =
        at::zeros(parameter.padded_shape_,
                  at::device(device).dtype(parameter.spec().fp32 ? at::kFloat : precision));
  }
}

void ParameterStore::initialize(uint64_t seed) {
  draw(seed, [](const std::string&) { return true; });
  refresh_compute_weights();
}

void ParameterStore::draw(uint64_t seed, const NameChoice& chosen) {
  seed_ = seed;
  const RandomKey key = RandomKey(seed).with("weights");
  const NamedPieces own = weight_pieces();
  for (const Parameter& parameter : parameters_) {
    const ParameterSpec& spec = parameter.spec();
    const auto piece = own.find(spec.name);
    if (piece == own.end() || !chosen(spec.name)) continue;
    const auto& [first, values] = piece->second;
    const at::Tensor all = spec.initializer(spec.shape, key.with(spec.name)).expand(spec.shape);
    values.copy_(all.flatten().narrow(0, first, values.numel()));
    if (spec.bounds) values.clamp_(spec.bounds->first, spec.bounds->second);
  }
}

void ParameterStore::clamp_to_bounds(size_t bucket, const at::Tensor& ema) const {
  for (const Parameter& parameter : parameters_) {
    const ParameterSpec& spec = parameter.spec();
    if (!spec.bounds || parameter.is_frozen() || parameter.bucket() != bucket) continue;
    const int64_t first = parameter.offset() - (shard() * master_[bucket].numel());
    const int64_t end = first + c10::multiply_integers(spec.shape);
    for (const at::Tensor& shard : {master_[bucket], compute(bucket), ema}) {
      if (shard.defined() && end > 0)
        shard.slice(0, std::max<int64_t>(0, first), end)
            .clamp_(spec.bounds->first, spec.bounds->second);
    }
  }
}

void ParameterStore::refresh_compute_weights() {
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    if (compute(bucket).scalar_type() != at::kFloat) compute(bucket).copy_(master_[bucket]);
    start_all_gather(bucket);
  }
  await_all();
}

void ParameterStore::start_all_gather(size_t bucket) {
  if (is_sharded() && !buckets_[bucket].block)
    gathering_[bucket] = sharding_.group->start(CollectiveOp::AllGather, compute_[bucket].whole);
}

void ParameterStore::await(size_t bucket) const {
  if (gathering_.at(bucket) != 0) sharding_.group->wait(std::exchange(gathering_[bucket], 0));
}

void ParameterStore::await_all() const {
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) await(bucket);
}

void ParameterStore::connect(GradientSink* sink) {
  sink_ = sink;
  for (Parameter& parameter : parameters_) {
    if (parameter.frozen_) continue;
    parameter.sink_ = sink;
    parameter.value_.set_requires_grad(sink != nullptr);
  }
}

int64_t ParameterStore::count(std::string_view prefix) const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) {
    const ParameterSpec& spec = parameter.spec();
    if (spec.name.starts_with(prefix) && !spec.is_statistic)
      total += c10::multiply_integers(spec.shape);
  }
  return total;
}

int64_t ParameterStore::frozen_count() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) {
    if (parameter.frozen_) total += c10::multiply_integers(parameter.spec().shape);
  }
  return total;
}

Shapes ParameterStore::shapes() const {
  Shapes named;
  for (const Parameter& parameter : parameters_)
    named[parameter.spec().name] = parameter.spec().shape;
  return named;
}

at::Tensor ParameterStore::own_shard(const at::Tensor& whole) const {
  if (!is_sharded()) return whole;
  const int64_t length = whole.numel() / shards();
  return whole.narrow(0, shard() * length, length);
}

uint64_t ParameterStore::weight_bytes() const {
  uint64_t bytes = 0;
  for (const BlockGathers::Buffer& buffer : compute_) bytes += buffer.shard.storage().nbytes();
  for (const at::Tensor& part : frozen_) bytes += part.nbytes();
  for (const Parameter& parameter : parameters_) {
    if (parameter.frozen_ && !parameter.is_gathered_on_use_) bytes += parameter.value_.nbytes();
  }
  return bytes;
}

void ParameterStore::all_reduce_shards(const at::Tensor& tensor) const {
  if (is_sharded()) sharding_.group->wait(sharding_.group->start(CollectiveOp::AllReduce, tensor));
}

Parts ParameterStore::zero_parts(at::ScalarType type) const {
  Parts parts;
  for (const at::Tensor& part : master_) parts.push_back(at::zeros_like(part, type));
  return parts;
}

void ParameterStore::add_piece(const Parameter& parameter, const at::Tensor& part,
                               NamedPieces& named) const {
  // Where the parameter starts, counted from the start of the part.
  const int64_t start = parameter.offset() - (shard() * part.numel());
  const int64_t begin = std::max<int64_t>(start, 0);
  const int64_t end =
      std::min(start + c10::multiply_integers(parameter.spec().shape), part.numel());
  if (begin < end) named[parameter.spec().name] = {begin - start, part.slice(0, begin, end)};
}

NamedPieces ParameterStore::pieces(const Parts& parts) const {
  NamedPieces named;
  for (const Parameter& parameter : parameters_) {
    if (!parameter.frozen_) add_piece(parameter, parts.at(parameter.bucket()), named);
  }
  return named;
}

NamedPieces ParameterStore::frozen_pieces() const {
  NamedPieces named;
  for (const Parameter& parameter : parameters_) {
    if (!parameter.frozen_) continue;
    const ParameterSpec& spec = parameter.spec();
    if (parameter.is_gathered_on_use_) {
      add_piece(parameter, frozen_.at(parameter.bucket()), named);
    } else {
      named[spec.name] = {
          0, parameter.value_.view(-1).narrow(0, 0, c10::multiply_integers(spec.shape))};
    }
  }
  return named;
}

NamedPieces ParameterStore::saved_frozen_pieces() const {
  NamedPieces named = frozen_pieces();
  for (const Parameter& parameter : parameters_) {
    if (shard() > 0 && !parameter.is_gathered_on_use_) named.erase(parameter.spec().name);
  }
  return named;
}

NamedPieces ParameterStore::weight_pieces() const {
  NamedPieces named = pieces(master_);
  named.merge(frozen_pieces());
  return named;
}

NamedTensors ParameterStore::views(const Parts& parts) const {
  TORCH_CHECK(!is_sharded(), "a rank of a sharded store holds only pieces of the parameters");
  const Shapes all = shapes();
  NamedTensors named;
  for (const auto& [name, piece] : pieces(parts)) named[name] = piece.values.view(all.at(name));
  return named;
}

}  // namespace phasor
