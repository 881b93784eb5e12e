# The benchmark's peer on a GPU with CUDA 12.9.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12.*
  - pytorch=2.10.*=cuda129_mkl*
  - cuda-version=12.9
  - numpy=2.*
  - safetensors=0.8.*
  - gxx=14.*  # for torch.compile
