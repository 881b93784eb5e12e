// Each mistake must be reported, and the same work without it must not be.
#include <ATen/ATen.h>
#include <c10/cuda/CUDAGuard.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "platform/device/transfer.h"
#include "platform/distributed/collective.h"
#include "platform/distributed/mpi_session.h"
#include "platform/ops/swiglu/kernel.h"
#include "platform/ops/swiglu/swiglu.h"
#include "platform/parameters/initializers.h"
#include "platform/parameters/store.h"
#include "tests/e2e/gpu_ranks.h"
#include "tests/simulator/timeline.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

void make_wait(c10::Stream waiting, c10::Stream awaited) {
  c10::Event event(at::kCUDA);
  event.record(awaited);
  event.block(waiting);
}

void read_on_another_stream(bool errs) {
  const at::Tensor ones = at::ones({4, 16}, gpu_or_skip());
  const c10::cuda::CUDAStreamGuard aside(c10::cuda::getStreamFromPool());
  if (!errs) make_wait(aside.current_stream(), aside.original_stream());
  ones.sum();
}

void overwrite_a_kernels_input(bool errs) {
  const at::Tensor ones = at::ones({2, 4, 16}, gpu_or_skip());
  cuda::synchronize();
  ops::swiglu(ones[1]);
  const c10::cuda::CUDAStreamGuard aside(c10::cuda::getStreamFromPool());
  ones[errs ? 1 : 0].zero_();
}

void free_early(bool errs) {
  const at::Device gpu = gpu_or_skip();
  at::Tensor ones = at::ones({64}, gpu);
  {
    const c10::cuda::CUDAStreamGuard aside(c10::cuda::getStreamFromPool());
    make_wait(aside.current_stream(), aside.original_stream());
    ones.sum();
    if (!errs) ones.record_stream(aside.current_stream());
  }
  ones.reset();
  at::ones({64}, gpu);
}

void change_pinned_memory(bool errs) {
  const at::Device gpu = gpu_or_skip();
  const at::Tensor host = pinned(at::ones({8}));
  const at::Tensor copy = host.to(gpu, at::kFloat, /*non_blocking=*/true);
  if (!errs) cuda::synchronize();
  host.zero_();
  cuda::synchronize();
}

/// Hands a kernel an input of 16 elements, which may lie elsewhere or be too short.
void launch_on(const at::Tensor& input, bool emulates) {
  const at::Tensor output = at::empty({8}, gpu_or_skip());
  if (emulates) setenv("PHASOR_GPU_EMULATE", "1", 1);
  run_cuda(ops::SwiGluArguments{input.data_ptr(), nullptr, output.data_ptr(), ops::Element::Float32,
                                1, 8},
           nullptr);
}

void all_reduce(int64_t count, at::ScalarType type, CollectiveOp op) {
  const MpiSession mpi;
  cuda::select_device(mpi.world().rank());
  const auto collective = make_collective(mpi.world(), at::kCUDA);
  const bool is_odd = mpi.world().rank() == 1;
  const at::Tensor ones =
      at::ones({is_odd ? count : 8}, at::device(at::kCUDA).dtype(is_odd ? type : at::kFloat));
  collective->wait(collective->start(is_odd ? op : CollectiveOp::AllReduce, ones));
  CHECK(ones.sum().item<double>() == 16);
}

/// Reads sharded weights after each all-gather: as the store allows, or straight from the buffer.
void read_gathered_weights(bool errs) {
  const MpiSession mpi;
  cuda::select_device(mpi.world().rank());
  ParameterStore store;
  const Parameter& weight = store.add({"weight", {256}, constant(1)});
  store.allocate(at::kCUDA, at::kFloat, {make_collective(mpi.world(), at::kCUDA)});
  store.initialize(0);
  CHECK(weight.value().sum().item<double>() == 256);
  store.start_all_gather(0);
  CHECK((errs ? weight.value() : weight.detached()).sum().item<double>() == 256);
}

struct Mistake {
  std::string report;
  std::function<void(bool errs)> work;
  int ranks = 1;
};

const std::map<std::string, Mistake> kMistakes{
    {"stream", {"a missing wait: aten::sum reads", read_on_another_stream}},
    {"kernel",
     {"writes memory that phasor::ops::SwiGluArguments may still read", overwrite_a_kernels_input}},
    {"reuse", {"early reuse of memory", free_early}},
    {"pinned", {"the host has changed pinned memory", change_pinned_memory}},
    {"host",
     {"mixed devices: the kernel",
      [](bool errs) {
        launch_on(at::ones({16}, errs ? at::Device(at::kCPU) : gpu_or_skip()), false);
      }}},
    {"emulated host",
     {"reads host memory",
      [](bool errs) {
        launch_on(at::ones({16}, errs ? at::Device(at::kCPU) : gpu_or_skip()), true);
      }}},
    {"bounds",
     {"out of bounds",
      [](bool errs) { launch_on(at::ones({errs ? 15 : 16}, gpu_or_skip()), true); }}},
    {"second",
     {"a rank on GPU 0 uses GPU 1 too",
      [](bool errs) {
        at::ones({8}, gpu_or_skip());
        at::ones({8}, at::Device(at::kCUDA, errs ? 1 : 0));
      }}},
    {"gather", {"memory that all-gather may still write", read_gathered_weights, 2}},
    {"count",
     {"all-reduce of 4 Float",
      [](bool errs) { all_reduce(errs ? 4 : 8, at::kFloat, CollectiveOp::AllReduce); }, 2}},
    {"type",
     {"all-reduce of 8 Double",
      [](bool errs) { all_reduce(8, errs ? at::kDouble : at::kFloat, CollectiveOp::AllReduce); },
      2}},
    {"op",
     {"reduce-scatter of 8 Float",
      [](bool errs) {
        all_reduce(8, at::kFloat, errs ? CollectiveOp::ReduceScatter : CollectiveOp::AllReduce);
      },
      2}}};

/// Runs the hidden test below in a process of its own, since a report ends it.
ProcessResult run_alone(const std::string& name, bool errs) {
  Arguments command = phasor_command({"[one_mistake]"}, kMistakes.at(name).ranks);
  command.end()[-2] = fs::read_symlink("/proc/self/exe");
  return Process(joined({"env", "PHASOR_MISTAKE=" + name, errs ? "PHASOR_ERRS=1" : "PHASOR_ERRS="},
                        command))
      .wait();
}

}  // namespace

TEST_CASE("the work that PHASOR_MISTAKE names ends", "[.one_mistake]") {
  const char* name = std::getenv("PHASOR_MISTAKE");
  const char* errs = std::getenv("PHASOR_ERRS");
  if (name == nullptr || errs == nullptr) SKIP("PHASOR_MISTAKE is not set");
  CHECK_NOTHROW(kMistakes.at(name).work(*errs != '\0'));
}

TEST_CASE("the simulated GPU reports each kind of mistake, and nothing without it",
          "[simulator][gpu]") {
  for (const auto& [name, mistake] : kMistakes) {
    CAPTURE(name);
    const ProcessResult wrong = run_alone(name, true);
    CHECK(wrong.status == simulator::kReported);
    CHECK_THAT(wrong.err, ContainsSubstring(mistake.report));
    const ProcessResult right = run_alone(name, false);
    INFO(right.out << right.err);
    CHECK(right.status == 0);
  }
}

TEST_CASE("the simulated GPU follows CUDA's rules for tensors", "[simulator][gpu]") {
  const at::Tensor ones = at::ones({2, 2}, gpu_or_skip());
  CHECK_THROWS_WITH(ones + at::ones({2, 2}), ContainsSubstring("mixed devices"));
  CHECK((ones + at::ones({})).sum().item<double>() == 8);
  CHECK_THROWS_WITH(ones.to(at::kLong).mm(ones.to(at::kLong)), ContainsSubstring("integers"));
  CHECK(cuda::count_waits([&] { ones.nonzero(); }) == 1);
  CHECK(at::empty({2}, ones.options()).isnan().all().item<bool>());

  const at::Tensor arriving = ones.to(at::kCPU, at::kFloat, /*non_blocking=*/true);
  CHECK(arriving.isnan().all().item<bool>());
  cuda::synchronize();
  CHECK(arriving.equal(at::ones({2, 2})));
}

}  // namespace phasor::test
