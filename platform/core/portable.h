#pragma once

/// Marks a small function that host code and CUDA kernels share.
#ifdef __CUDACC__
#define PHASOR_SHARED __host__ __device__ __forceinline__
#else
#define PHASOR_SHARED [[gnu::always_inline]] inline
#endif
