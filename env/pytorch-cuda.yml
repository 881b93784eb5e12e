# The benchmark's peer on a GPU. CUDA 12.9 runs on the drivers of both CUDA environments.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13.*
  - pytorch=2.10.*=cuda129_mkl*
  - cuda-version=12.9
  - numpy=2.*
  - gxx=14.*  # for torch.compile
