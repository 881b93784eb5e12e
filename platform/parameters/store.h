#pragma once

#include <deque>

#include "platform/core/named_tensors.h"
#include "platform/distributed/collective.h"
#include "platform/parameters/block_gathers.h"
#include "platform/parameters/buckets.h"

namespace phasor {

/// This rank's shard of a flat buffer, for each bucket. Without ZeRO, a shard is the whole bucket.
using Parts = std::vector<at::Tensor>;

using NameChoice = std::function<bool(const std::string& name)>;

/// ZeRO: which ranks divide a store among them.
struct Sharding {
  /// They each hold a shard of the master weights. Null for no sharding.
  std::shared_ptr<Collective> group;
  /// The ranks that hold the same shard in each group; null if there is one group.
  std::shared_ptr<Collective> replicas;
  /// Stage 3: also of the blocks' compute weights, frozen or not.
  bool weights = false;
};

/// All parameters of a model, in flat buffers, one per bucket. A rank has the compute weights and
/// its shard of the fp32 master weights; in fp32 the two share memory.
///
/// Declare parameters in the order of their use, then `allocate`.
class ParameterStore {
 public:
  /// The matrices that are declared while this lives are a block: a pass reads them together, and
  /// sharded weights are gathered block by block. All else stays whole on every rank.
  class BlockScope {
   public:
    explicit BlockScope(ParameterStore& store, bool is_table = false);
    BlockScope(const BlockScope&) = delete;
    BlockScope& operator=(const BlockScope&) = delete;
    ~BlockScope() { store_.in_block_ = false; }

   private:
    ParameterStore& store_;
  };

  ParameterStore() = default;
  ParameterStore(const ParameterStore&) = delete;
  ParameterStore& operator=(const ParameterStore&) = delete;

  /// The reference lasts as long as the store.
  const Parameter& add(ParameterSpec spec);
  /// Puts `prefix` before the names of all that `declare` adds.
  void with_prefix(const std::string& prefix, const std::function<void()>& declare);
  /// Declares that forward reads a table again at this point.
  void tie(const Parameter& table) { order_.forward.push_back(table.block().value()); }
  /// Before `allocate`.
  void freeze(const NameChoice& chosen);

  /// Makes the buffers, filled with zeros.
  void allocate(at::Device device, at::ScalarType precision, Sharding sharding = {},
                int64_t bucket_elements = kBucketElements);
  /// Draws the initial weights, which depend only on the seed and each parameter's name.
  void initialize(uint64_t seed);
  /// The same for the chosen ones alone. Call `refresh_compute_weights` afterwards.
  void draw(uint64_t seed, const NameChoice& chosen);
  /// That of the latest draw, for initialisers that draw several parameters together.
  uint64_t seed() const { return seed_; }
  /// Clamps this rank's shard of a bucket's parameters, and of their EMA, to their bounds.
  void clamp_to_bounds(size_t bucket, const at::Tensor& ema) const;
  /// Call after writing to the master weights. Collective if sharded.
  void refresh_compute_weights();
  /// Starts the all-gather of a bucket's compute weights, unless they are gathered on use. A
  /// parameter waits for it when next used.
  void start_all_gather(size_t bucket);
  void await(size_t bucket) const;
  void await_all() const;
  /// Gradients go to `sink` from now on; null stops them.
  void connect(GradientSink* sink);

  const std::deque<Parameter>& all() const { return parameters_; }
  /// The number of elements, without padding and statistics, in parameters named `prefix`*.
  int64_t count(std::string_view prefix = "") const;
  int64_t frozen_count() const;
  Shapes shapes() const;
  const BlockOrder& block_order() const { return order_; }

  /// These need an allocated store.
  at::Device device() const { return device_; }
  const std::vector<Bucket>& buckets() const { return buckets_; }
  const Sharding& sharding() const { return sharding_; }
  bool is_sharded() const { return sharding_.group != nullptr; }
  /// Null unless the weights are sharded.
  BlockGathers* gathers() const { return gathers_.get(); }
  int shards() const { return is_sharded() ? sharding_.group->size() : 1; }
  /// Which of them this rank has.
  int shard() const { return is_sharded() ? sharding_.group->rank() : 0; }
  const Parts& master() const { return master_; }
  /// This rank's shard of a bucket's compute weights.
  const at::Tensor& compute(size_t bucket) const { return compute_.at(bucket).shard; }
  /// The memory that the compute weights keep between passes.
  uint64_t weight_bytes() const;
  /// This rank's shard of a tensor that spans a bucket.
  at::Tensor own_shard(const at::Tensor& whole) const;
  /// All-reduces a tensor over the ranks that shard the master weights, if any do. Collective.
  void all_reduce_shards(const at::Tensor& tensor) const;
  Parts zero_parts(at::ScalarType type) const;
  /// What `parts` hold of each trained parameter, by name, without padding.
  NamedPieces pieces(const Parts& parts) const;
  /// What this rank holds of the frozen parameters, in their compute precision.
  NamedPieces frozen_pieces() const;
  /// The part of those that it saves, so that a group of ranks saves each element once.
  NamedPieces saved_frozen_pieces() const;
  /// Those, and this rank's master weights.
  NamedPieces weight_pieces() const;
  /// Each trained parameter in its shape, by name. Not for a sharded store.
  NamedTensors views(const Parts& parts) const;

 private:
  /// Gives a bucket's parameters their values, and returns the buffer.
  BlockGathers::Buffer place(const Bucket& bucket, size_t index, at::ScalarType precision);
  void add_piece(const Parameter& parameter, const at::Tensor& part, NamedPieces& named) const;

  std::deque<Parameter> parameters_;
  std::string prefix_;
  BlockOrder order_;
  bool in_block_ = false;
  uint64_t seed_ = 0;
  at::Device device_ = at::kCPU;
  Sharding sharding_;
  std::vector<Bucket> buckets_;
  std::vector<BlockGathers::Buffer> compute_;
  Parts master_;
  Parts frozen_;  // with sharded weights, the shards of the frozen buckets
  std::unique_ptr<BlockGathers> gathers_;
  GradientSink* sink_ = nullptr;
  mutable std::vector<Collective::Ticket> gathering_;  // the pending all-gather by bucket, or 0
};

}  // namespace phasor
