#include <algorithm>
#include <array>

#include "platform/device/kernel/cpu.h"
#include "platform/device/kernel/math.h"
#include "platform/ops/deformable/kernel.h"

namespace phasor::ops {
namespace {

template <class T>
using ByPoint = std::array<T, kMaxSampledPoints>;

/// The points of one query and head, as a struct of arrays, so that the loops vectorise.
struct Taps {
  ByPoint<float> share;  // the softmax
  std::array<ByPoint<int>, 4> cell;
  std::array<ByPoint<float>, 4> weight, slope_across, slope_down;
};

/// Each point's level and anchor.
struct Origins {
  ByPoint<int> rows, columns, first_cell;
  std::array<ByPoint<float>, 4> anchor;

  explicit Origins(const DeformableArguments& args) {
    for (int i = 0; i < args.levels * args.points; ++i) {
      const SampledLevel& level = args.level[i / args.points];
      rows[i] = level.rows;
      columns[i] = level.columns;
      first_cell[i] = level.first_cell;
    }
  }
  PHASOR_INLINE void move_to(const DeformableArguments& args, int64_t row) {
    const float* own = args.anchors_of(row);
    for (int level = 0, i = 0; level < args.levels; ++level, own += 4) {
      for (int point = 0; point < args.points; ++point, ++i) {
        for (int field = 0; field < 4; ++field) anchor[field][i] = own[field];
      }
    }
  }
};

template <bool kSlopes>
PHASOR_INLINE inline void find_taps(const float* sampling, int64_t count, const Origins& from,
                                    Taps& taps) {
  float largest = sampling[2];
  for (int64_t i = 1; i < count; ++i) largest = std::max(largest, sampling[(3 * i) + 2]);
  PHASOR_FEW_LANES
  for (int64_t i = 0; i < count; ++i) {
    const SampledLevel level{from.rows[i], from.columns[i], from.first_cell[i]};
    const Footprint around{
        neighbours_of(from.anchor[0][i] + (sampling[3 * i] * from.anchor[2][i]), level.columns),
        neighbours_of(from.anchor[1][i] + (sampling[(3 * i) + 1] * from.anchor[3][i]), level.rows)};
    taps.share[i] = fast_exp(sampling[(3 * i) + 2] - largest);
    for (int corner = 0; corner < 4; ++corner) {
      taps.cell[corner][i] = around.cell(corner, level);
      taps.weight[corner][i] = around.weight(corner);
      if constexpr (kSlopes) {
        taps.slope_across[corner][i] = around.slope_across(corner);
        taps.slope_down[corner][i] = around.slope_down(corner);
      }
    }
  }
  float total = 0;
  for (int64_t i = 0; i < count; ++i) total += taps.share[i];
  PHASOR_FEW_LANES
  for (int64_t i = 0; i < count; ++i) taps.share[i] /= total;
}

template <int N>
struct Lanes {
  // NOLINTNEXTLINE(modernize-use-using): GCC ignores the size on an alias in a template
  typedef float Vector __attribute__((vector_size(4 * N), aligned(4), may_alias));

  PHASOR_INLINE static Vector& at(const float* first) {
    return *reinterpret_cast<Vector*>(const_cast<float*>(first));
  }
  PHASOR_INLINE static float sum(const Vector& lanes) {
    const auto* first = reinterpret_cast<const float*>(&lanes);
    if constexpr (N == 1) {
      return *first;
    } else {
      using Half = Lanes<N / 2>;
      const typename Half::Vector halves = Half::at(first) + Half::at(first + (N / 2));
      return Half::sum(halves);
    }
  }
};

/// Calls `body` with runs of channels, as wide as fit, and the first channel of each.
template <class Body>
PHASOR_INLINE inline void in_runs(int channels, const Body& body) {
  int first = 0;
  for (; first + 32 <= channels; first += 32) body(Lanes<32>(), first);
  for (; first + 8 <= channels; first += 8) body(Lanes<8>(), first);
  for (; first < channels; ++first) body(Lanes<1>(), first);
}

void attend_rows(const DeformableArguments& args, int64_t begin, int64_t end) {
  Origins origins(args);
  Taps taps;
  const int64_t count = args.levels * args.points;
  const int64_t stride = args.heads * args.head_dim;
  vector_loop(begin, end, [&](int64_t row) {
    origins.move_to(args, row);
    for (int64_t head = 0; head < args.heads; ++head) {
      const int64_t item = (row * args.heads) + head;
      find_taps<false>(static_cast<const float*>(args.sampling) + (3 * item * count), count,
                       origins, taps);
      const float* value = static_cast<const float*>(args.value) +
                           (row / args.queries * args.cells * stride) + (head * args.head_dim);
      in_runs(args.head_dim, [&]<class Run>(Run, int first) PHASOR_INLINE {
        typename Run::Vector sum{};
        for (int64_t i = 0; i < count; ++i) {
          typename Run::Vector point{};
          for (int corner = 0; corner < 4; ++corner)
            point +=
                taps.weight[corner][i] * Run::at(value + (taps.cell[corner][i] * stride) + first);
          sum += taps.share[i] * point;
        }
        Run::at(static_cast<float*>(args.output) + (item * args.head_dim) + first) = sum;
      });
    }
  });
}

/// One thread takes all queries of a sample's head, so no two add to the same cell. It works on
/// copies of the head, since within all heads that would use a fraction of the cache's sets.
void differentiate_head(const DeformableBackwardArguments& all, int64_t sample, int64_t head) {
  const DeformableArguments& args = all.forward;
  const int64_t count = args.levels * args.points;
  const int64_t size = args.head_dim;
  float* value = thread_scratch(2 * size * args.cells);
  float* sums = value + (size * args.cells);
  const auto place = [&](int64_t cell) {
    return ((((sample * args.cells) + cell) * args.heads) + head) * size;
  };
  for (int64_t cell = 0; cell < args.cells; ++cell)
    std::copy_n(static_cast<const float*>(args.value) + place(cell), size, value + (cell * size));
  std::fill_n(sums, size * args.cells, 0.0F);
  Origins origins(args);
  Taps taps;
  vector_loop(sample * args.queries, (sample + 1) * args.queries, [&](int64_t row) {
    const int64_t item = (row * args.heads) + head;
    origins.move_to(args, row);
    find_taps<true>(static_cast<const float*>(args.sampling) + (3 * item * count), count, origins,
                    taps);
    float* result = all.sampling_gradient + (3 * item * count);
    std::fill_n(result, 3 * count, 0.0F);
    in_runs(args.head_dim, [&]<class Run>(Run, int first) PHASOR_INLINE {
      using Vector = Run::Vector;
      const Vector gradient = Run::at(static_cast<float*>(args.output) + (item * size) + first);
      for (int64_t i = 0; i < count; ++i) {
        const Vector shared = gradient * taps.share[i];
        Vector across{};
        Vector down{};
        Vector point{};
        for (int corner = 0; corner < 4; ++corner) {
          const int64_t at = (taps.cell[corner][i] * size) + first;
          const Vector product = Run::at(value + at) * shared;
          across += taps.slope_across[corner][i] * product;
          down += taps.slope_down[corner][i] * product;
          point += taps.weight[corner][i] * product;
          Run::at(sums + at) += taps.weight[corner][i] * shared;
        }
        result[3 * i] += Run::sum(across) * origins.anchor[2][i];
        result[(3 * i) + 1] += Run::sum(down) * origins.anchor[3][i];
        result[(3 * i) + 2] += Run::sum(point);
      }
    });
    float total = 0;
    for (int64_t i = 0; i < count; ++i) total += result[(3 * i) + 2];
    for (int64_t i = 0; i < count; ++i) result[(3 * i) + 2] -= taps.share[i] * total;
  });
  for (int64_t cell = 0; cell < args.cells; ++cell)
    std::copy_n(sums + (cell * size), size, static_cast<float*>(all.value_gradient) + place(cell));
}

}  // namespace

void run_cpu(const DeformableArguments& args) {
  parallel_ranges(int64_t{args.batch} * args.queries, 64,
                  [&](int64_t begin, int64_t end) { attend_rows(args, begin, end); });
}

void run_cpu(const DeformableBackwardArguments& args) {
  const int64_t heads = args.forward.heads;
  parallel_ranges(args.forward.batch * heads, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) differentiate_head(args, i / heads, i % heads);
  });
}

}  // namespace phasor::ops
