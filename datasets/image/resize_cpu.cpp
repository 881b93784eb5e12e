#include <cmath>
#include <vector>

#include "datasets/image/geometry.h"
#include "datasets/image/simd.h"

namespace phasor {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kHalf = 1 << (kFractionBits - 1);

double filter_at(Filter filter, double x) {
  x = std::abs(x);
  if (filter == Filter::Bilinear) return x < 1 ? 1 - x : 0;
  if (x < 1) return (((1.5 * x) - 2.5) * x * x) + 1;
  return x < 2 ? (((((x - 5) * x) + 8) * x) - 4) * -0.5 : 0;
}

/// The weights of `count` outputs from `first` on, when one axis goes from `from` pixels to `to`.
struct Taps {
  Taps(int64_t from, int64_t to, Filter filter, int64_t first, int64_t count) {
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double stretch = std::max(scale, 1.0);
    const double reach = (filter == Filter::Bicubic ? 2 : 1) * stretch;
    const auto centre = [&](int64_t i) { return (static_cast<double>(first + i) + 0.5) * scale; };
    for (int64_t i = 0; i < count; ++i) {
      starts.push_back(std::max<int64_t>(0, std::llround(centre(i) - reach)));
      ends.push_back(std::min<int64_t>(from, std::llround(centre(i) + reach)));
      most = std::max(most, (ends[i] - starts[i] + 1) / 2 * 2);
    }
    weights.resize(count * most);
    std::vector<double> exact(most);
    for (int64_t i = 0; i < count; ++i) {
      double sum = 0;
      for (int64_t at = starts[i]; at < ends[i]; ++at) {
        sum += exact[at - starts[i]] =
            filter_at(filter, (static_cast<double>(at) - centre(i) + 0.5) * (1 / stretch));
      }
      for (int64_t tap = 0; tap < ends[i] - starts[i]; ++tap) {
        weights[(i * most) + tap] =
            static_cast<int32_t>(std::lround(exact[tap] / sum * (1 << kFractionBits)));
      }
    }
  }

  std::vector<int64_t> starts, ends;
  int64_t most = 0;              ///< Even.
  std::vector<int32_t> weights;  ///< `most` for each output.
};

/// Two pixels, and two lanes to spare.
using TwoPixels = int32_t __attribute__((vector_size(32)));

/// `kPairs` is 0 where only `pairs` says how many pairs of taps there are.
template <int kPairs>
PHASOR_SHARED void filter_row(const int32_t* line, const int64_t* starts, const int32_t* weights,
                              int64_t pairs, int64_t outputs, int32_t* sums) {
  if (kPairs > 0) pairs = kPairs;
  for (int64_t x = 0; x < outputs; ++x) {
    const int32_t* pixels = line + (3 * starts[x]);
    TwoPixels sum{};
    for (int64_t pair = 0; pair < pairs; ++pair, weights += 8) {
      TwoPixels values;
      TwoPixels factors;
      std::memcpy(&values, pixels + (6 * pair), sizeof(values));
      std::memcpy(&factors, weights, sizeof(factors));
      sum += values * factors;
    }
    const auto both = __builtin_shufflevector(sum, sum, 0, 1, 2, 3) +
                      __builtin_shufflevector(sum, sum, 3, 4, 5, 6);
    std::memcpy(sums + (3 * x), &both, sizeof(both));
  }
}

/// Resizes the rows [first, end).
Image resize_across(const Image& image, const Taps& taps, int64_t first, int64_t end) {
  const int64_t outputs = std::ssize(taps.starts);
  std::vector<int32_t> weights(4 * taps.weights.size());
  for (size_t tap = 0; tap < taps.weights.size(); ++tap)
    std::fill_n(&weights[(tap / 2 * 8) + (tap % 2 * 3)], 3, taps.weights[tap]);
  std::vector<int32_t> line(image.row_bytes() + (3 * taps.most) + 2);
  std::vector<int32_t> sums((3 * outputs) + 1);
  const int64_t skipped = 3 * taps.starts.front();
  Image result({end - first, outputs});
  for (int64_t y = first; y < end; ++y) {
    for_each_lane((3 * taps.ends.back()) - skipped,
                  [from = image.row(y) + skipped, to = line.data() + skipped](int64_t i) {
                    to[i] = from[i];
                  });
    ops::vector_loop(0, 1, [&](int64_t) {
      const int64_t pairs = taps.most / 2;
      const auto run = [&]<int kPairs>() {
        filter_row<kPairs>(line.data(), taps.starts.data(), weights.data(), pairs, outputs,
                           sums.data());
      };
      pairs == 2   ? run.operator()<2>()
      : pairs == 3 ? run.operator()<3>()
      : pairs == 4 ? run.operator()<4>()
                   : run.operator()<0>();
    });
    for_each_lane(3 * outputs, [from = sums.data(), to = result.row(y - first)](int64_t i) {
      to[i] = to_byte((from[i] + kHalf) >> kFractionBits);
    });
  }
  return result;
}

/// The image starts with the first row that the taps read.
Image resize_down(const Image& image, const Taps& taps) {
  Image result({std::ssize(taps.starts), image.size().columns});
  std::vector<int32_t> sums(image.row_bytes());
  for (int64_t y = 0; y < result.size().rows; ++y) {
    std::ranges::fill(sums, kHalf);
    const int32_t* weights = &taps.weights[y * taps.most];
    for (int64_t row = taps.starts[y]; row < taps.ends[y]; row += 2, weights += 2) {
      for_each_lane(image.row_bytes(),
                    [to = sums.data(), upper = image.row(row - taps.starts[0]),
                     lower = image.row(std::min(row + 1, taps.ends[y] - 1) - taps.starts[0]),
                     first = weights[0], second = weights[1]](int64_t i) {
                      to[i] += (first * upper[i]) + (second * lower[i]);
                    });
    }
    for_each_lane(image.row_bytes(), [from = sums.data(), to = result.row(y)](int64_t i) {
      to[i] = to_byte(from[i] >> kFractionBits);
    });
  }
  return result;
}

}  // namespace

Image resize(const Image& image, Extent size, Filter filter, const Region& part) {
  if (size == image.size()) return image.crop(part);
  const Taps across(image.size().columns, size.columns, filter, part.left, part.size.columns);
  const Taps down(image.size().rows, size.rows, filter, part.top, part.size.rows);
  return resize_down(resize_across(image, across, down.starts.front(), down.ends.back()), down);
}

}  // namespace phasor
