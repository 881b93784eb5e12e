#include "datasets/loader/loader.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <random>
#include <set>

#include "platform/core/random.h"
#include "tests/datasets/sample_text.h"

namespace phasor::test {
namespace {

using Numbers = std::vector<int64_t>;

/// Each sample is its own index.
class Indices : public SampleSource {
 public:
  explicit Indices(int64_t size, int64_t bad_position = -1) : size_(size), bad_(bad_position) {}
  int64_t size() const override { return size_; }

  Batch load(std::span<const SampleRef> samples) const override {
    Numbers indices;
    Numbers positions;
    for (const auto& [index, position, partner] : samples) {
      if (position == bad_) fail("cannot read position {}", position);
      indices.push_back(index);
      positions.push_back(position);
    }
    return {{{"index", at::tensor(indices)}}, at::tensor(positions)};
  }

 private:
  int64_t size_;
  int64_t bad_;
};

struct Seen {
  Numbers indices;
  Numbers positions;
};

void append(Numbers& numbers, const at::Tensor& tensor) {
  const at::Tensor host = tensor.cpu();
  const std::span values(host.data_ptr<int64_t>(), host.numel());
  numbers.insert(numbers.end(), values.begin(), values.end());
}

/// What all ranks get in `steps` global batches, step by step and rank by rank.
Seen load_all(int64_t size, LoaderOptions options, int steps) {
  std::vector<std::unique_ptr<Loader>> loaders;
  for (options.rank = 0; options.rank < options.ranks; ++options.rank) {
    loaders.push_back(std::make_unique<Loader>(std::make_shared<Indices>(size), options));
  }
  Seen seen;
  for (int step = 0; step < steps; ++step) {
    for (const auto& loader : loaders) {
      for (const Batch& batch : loader->next()) {
        REQUIRE((batch.size() >= 1 && batch.size() <= options.micro_batch));
        REQUIRE(batch.tensors.at("index").device() == options.device);
        REQUIRE(batch.positions.device() == options.device);
        append(seen.indices, batch.tensors.at("index"));
        append(seen.positions, batch.positions);
      }
    }
  }
  return seen;
}

Numbers count_from(int64_t first, int64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace

TEST_CASE("A sample depends on its global position alone", "[datasets][loader]") {
  std::mt19937 random(1);
  const auto draw = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t size = draw(1, 40);
    const LoaderOptions options{.seed = random(),
                                .global_batch = draw(1, 12),
                                .micro_batch = draw(1, 6),
                                .ranks = draw(1, 5),
                                .first_position = draw(0, 100),  // As after a resume.
                                .workers = draw(0, 3)};
    const Seen seen = load_all(size, options, 7);
    REQUIRE(seen.positions == count_from(options.first_position, 7 * options.global_batch));
    Numbers expected;
    for (const int64_t p : seen.positions) {
      const RandomKey order = RandomKey(options.seed).with("order").with(p / size);
      expected.push_back(static_cast<int64_t>(order.permute(p % size, size)));
    }
    REQUIRE(seen.indices == expected);
  }
}

TEST_CASE("Each epoch holds every sample once, in a new order", "[datasets][loader]") {
  const Numbers all = load_all(50, {.global_batch = 20, .micro_batch = 3, .ranks = 3}, 5).indices;
  Numbers first(all.begin(), all.begin() + 50);
  Numbers second(all.begin() + 50, all.end());
  CHECK(first != second);
  std::ranges::sort(first);
  std::ranges::sort(second);
  CHECK(first == count_from(0, 50));
  CHECK(second == first);
}

TEST_CASE("Ranks differ by at most one sample, and may get none", "[datasets][loader]") {
  const auto sizes = [](int64_t global_batch, int rank) {
    Loader loader(std::make_shared<Indices>(100),
                  {.global_batch = global_batch, .micro_batch = 3, .rank = rank, .ranks = 3});
    loader.next();
    Numbers found;
    for (const Batch& batch : loader.next()) found.push_back(batch.size());
    return found;
  };
  CHECK(sizes(13, 0) == Numbers{3, 2});
  CHECK(sizes(13, 1) == Numbers{3, 1});
  CHECK(sizes(13, 2) == Numbers{3, 1});
  CHECK(sizes(2, 1) == Numbers{1});
  CHECK(sizes(2, 2).empty());
}

TEST_CASE("Evaluation sees each sample once, on any number of ranks", "[datasets][loader]") {
  const int64_t size = GENERATE(0, 1, 17);
  const LoaderOptions options{.shuffle = false,
                              .global_batch = 8,
                              .micro_batch = 2,
                              .ranks = GENERATE(1, 3),
                              .end_position = size};
  CHECK(load_all(size, options, 5).indices == count_from(0, size));
}

TEST_CASE("A worker's error comes out of the step that needs the sample", "[datasets][loader]") {
  Loader loader(std::make_shared<Indices>(100, 9),
                {.global_batch = 4, .micro_batch = 2, .workers = GENERATE(0, 3)});
  CHECK(loader.next().size() == 2);
  CHECK(loader.next().size() == 2);
  REQUIRE_REFUSED(loader.next(), "cannot read position 9");
}

TEST_CASE("Shuffled blocks hold each sample once, side by side, cut anew each epoch",
          "[datasets][loader]") {
  for (const int64_t samples : {1, 7, 64, 1003}) {
    std::vector<std::set<int64_t>> starts(3);
    for (int64_t epoch = 0; epoch < 3; ++epoch) {
      std::set<int64_t> seen;
      for (int64_t place = 0, previous = 0; place < samples; ++place) {
        const int64_t index = shuffled_index(5, (epoch * samples) + place, samples, 16);
        if (place % 16 == 0) starts[epoch].insert(index);
        REQUIRE((place % 16 == 0 || index == (previous + 1) % samples));
        seen.insert(previous = index);
      }
      CHECK(std::ssize(seen) == samples);
      CHECK(*seen.rbegin() == samples - 1);
    }
    if (samples > 1000) CHECK(starts[0] != starts[1]);
  }
}

TEST_CASE("A trillion samples need no table", "[datasets][loader]") {
  constexpr int64_t kSize = 1'000'000'000'000;
  const Seen seen = load_all(kSize, {.global_batch = 64, .first_position = 3 * kSize - 9}, 1);
  CHECK(std::ranges::max(seen.indices) > kSize / 2);
  CHECK(std::ranges::max(seen.indices) < kSize);
}

TEST_CASE("A GPU gets the batches that the CPU gets", "[datasets][loader][gpu]") {
  if (!at::hasCUDA()) SKIP("no GPU");
  LoaderOptions options{.global_batch = 4096, .micro_batch = 1000};
  const Seen expected = load_all(5000, options, 20);
  options.device = at::Device(at::kCUDA, 0);
  const Seen found = load_all(5000, options, 20);
  CHECK(found.indices == expected.indices);
  CHECK(found.positions == expected.positions);
}

}  // namespace phasor::test
