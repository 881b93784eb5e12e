#include "platform/optim/newton_schulz.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <span>

#include "platform/ops/linear/matmul.h"
#include "platform/optim/rounded_sum.h"
#include "platform/profile/span.h"

namespace phasor {
namespace {

constexpr int kIterations = 5;
constexpr double kLinear = 3.4445, kCubic = -4.7750, kQuintic = 2.0315;
constexpr double kSmallestNorm = 1e-7;

/// alpha * left @ right + beta * addend, rounded once to bf16. On a CPU all tensors are
/// contiguous fp32, and only hold bf16's values.
at::Tensor rounded_addmm(const at::Tensor& addend, const at::Tensor& left, const at::Tensor& right,
                         double beta, double alpha) {
  if (!left.is_cpu()) {
    const profile::Span span(left, right);
    return beta == 0 ? left.mm(right) : at::addmm(addend, left, right, beta, alpha);
  }
  at::Tensor sum = ops::matmul(left, right);
  write_rounded_sum(sum.data_ptr<float>(), (beta != 0 ? addend : sum).data_ptr<float>(),
                    sum.numel(), static_cast<float>(alpha), static_cast<float>(beta));
  return sum;
}

/// One turn of `orthogonalize`, in which rank r takes matrix r.
class MatrixTurn {
 public:
  MatrixTurn(std::span<const BucketMatrix> matrices, const Parts& parts,
             const ParameterStore& store, int rank)
      : store_(store), rank_(rank) {
    if (rank < std::ssize(matrices))
      own_ = room(matrices[rank].numel()).view({matrices[rank].rows, -1});
    for (int owner = 0; owner < std::ssize(matrices); ++owner) {
      const BucketMatrix& matrix = matrices[owner];
      const Bucket& bucket = store.buckets()[matrix.bucket];
      for (const ShardSpan& span : bucket.spans(store.shards(), matrix.offset, matrix.numel()))
        add(span, owner, parts[matrix.bucket], matrix.scale);
    }
  }

  void run(Collective& ranks) const {
    if (store_.is_sharded()) ranks.wait(ranks.start(inward_));
    if (own_.defined()) own_.copy_(newton_schulz(own_));
    ranks.wait(ranks.start(outward_));
    for (const auto& [values, rounded, scale] : held_) values.copy_(rounded).mul_(scale);
  }

 private:
  /// A span of this rank's shard, and the bf16 buffer in which it leaves and its result arrives.
  struct Held {
    at::Tensor values;
    at::Tensor rounded;
    double scale;
  };

  at::Tensor room(int64_t count) const {
    return at::empty({count}, at::device(store_.device()).dtype(at::kBFloat16));
  }

  void add(const ShardSpan& span, int owner, const at::Tensor& part, double scale) {
    const bool holds = span.shard == store_.shard();
    const bool owns = owner == rank_;
    if (!holds && !owns) return;
    const at::Tensor rounded =
        owns ? own_.view(-1).narrow(0, span.in_range, span.count) : room(span.count);
    if (holds) {
      held_.push_back({part.narrow(0, span.in_shard, span.count), rounded, scale});
      if (owns || store_.is_sharded()) rounded.copy_(held_.back().values);
    }
    if (!store_.is_sharded()) {
      outward_.push_back({rounded, owner, Transfer::kAllRanks});
    } else if (span.shard != owner) {
      inward_.push_back({rounded, span.shard, owner});
      outward_.push_back({rounded, owner, span.shard});
    }
  }

  const ParameterStore& store_;
  int rank_;
  at::Tensor own_;  // undefined if the turn has fewer matrices than ranks
  std::vector<Held> held_;
  std::vector<Transfer> inward_;
  std::vector<Transfer> outward_;
};

}  // namespace

at::Tensor newton_schulz(const at::Tensor& matrix) {
  // Sums of rows, joined in float64, do not depend on the number of threads.
  const at::Tensor rows = at::linalg_vector_norm(matrix, 2, 1, /*keepdim=*/false, at::kFloat);
  const at::Tensor norm = at::linalg_vector_norm(rows.to(at::kDouble)).to(at::kBFloat16);
  const bool is_tall = matrix.size(0) > matrix.size(1);
  at::Tensor x = (is_tall ? matrix.t() : matrix) / norm.clamp_min(kSmallestNorm);
  if (x.is_cpu()) x = x.to(at::kFloat).contiguous();
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const at::Tensor gram = rounded_addmm({}, x, x.t(), 0, 1);
    x = rounded_addmm(x, rounded_addmm(gram, gram, gram, kCubic, kQuintic), x, kLinear, 1);
  }
  return (is_tall ? x.t() : x).to(at::kBFloat16);
}

std::vector<BucketMatrix> hidden_matrices(const ParameterStore& store,
                                          const std::vector<Bucket>& buckets) {
  std::vector<BucketMatrix> matrices;
  for (size_t bucket = 0; bucket < buckets.size(); ++bucket) {
    for (auto [index, offset] : buckets[bucket].members) {
      const ParameterSpec& spec = store.all()[index].spec();
      for (const int64_t rows : spec.hidden_matrices) {
        matrices.push_back({bucket, offset, rows, spec.shape.at(1)});
        offset += matrices.back().numel();
      }
    }
  }
  std::ranges::stable_sort(matrices, std::greater(), [](const BucketMatrix& matrix) {
    const auto [low, high] = std::minmax(matrix.rows, matrix.columns);
    return low * low * ((2 * high) + low);
  });
  return matrices;
}

void orthogonalize(const std::vector<BucketMatrix>& matrices, const Parts& parts,
                   const ParameterStore& store, Collective& ranks) {
  const profile::Span span("Newton-Schulz", profile::Part::Optimizer);
  for (std::span<const BucketMatrix> left = matrices; !left.empty();) {
    const size_t count = std::min<size_t>(left.size(), ranks.size());
    MatrixTurn(left.first(count), parts, store, ranks.rank()).run(ranks);
    left = left.subspan(count);
  }
}

uint64_t orthogonalize_bytes(const ParameterStore& store, at::Device device, int ranks,
                             bool sharded) {
  const std::vector<BucketMatrix> matrices = hidden_matrices(store, plan_buckets(store.all(), 1));
  int64_t iteration = 0;
  int64_t all = 0;
  int64_t turn = 0;
  int64_t largest_turn = 0;
  for (int64_t index = 0; index < std::ssize(matrices); ++index) {
    const int64_t count = matrices[index].numel();
    const int64_t side = std::min(matrices[index].rows, matrices[index].columns);
    // The matrix, and an iteration's input, output and two squares; on a CPU also the addend.
    iteration = std::max(iteration, device.is_cpu() ? (14 * count) + (8 * side * side)
                                                    : (6 * count) + (4 * side * side));
    all += count;
    turn = (index % ranks == 0 ? 0 : turn) + count;
    largest_turn = std::max(largest_turn, turn);
  }
  return iteration + (ranks == 1 ? 0 : 2 * std::min(largest_turn, sharded ? all / ranks : all));
}

}  // namespace phasor
