#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/patches/kernel.h"

namespace phasor::ops {
namespace {

// Neighbouring threads write neighbouring elements of one patch.
template <class T>
__global__ void patches_kernel(const PatchArguments args) {
  const int area = args.patch * args.patch;
  const int64_t patch = thread_index() / area;
  const int pixel = static_cast<int>(thread_index() % area);
  const int per_sample = args.rows * args.columns;
  if (patch >= args.samples * per_sample) return;
  const int place = static_cast<int>(patch % per_sample);
  write_patch_pixel<T>(args, patch / per_sample, place / args.columns, place % args.columns,
                       pixel / args.patch, pixel % args.patch);
}

}  // namespace

void run_cuda(const PatchArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    launch_kernel(patches_kernel<T>,
                  blocks_for(args.samples * args.rows * args.columns * args.patch * args.patch),
                  kThreads, stream, args);
  });
}

}  // namespace phasor::ops
