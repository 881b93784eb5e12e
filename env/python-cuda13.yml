# The benchmark's peer on a GPU with CUDA 13.0.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12.*
  - pytorch=2.10.*=cuda130_mkl*
  - cuda-version=13.0
  - numpy=2.*
  - safetensors=0.8.*
  - gxx=14.*  # for torch.compile
