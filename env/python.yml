# Parity tests, the benchmark's peer and the linters for scripts. Phasor itself needs no Python.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12.*
  - pytorch=2.10.*=cpu_mkl*
  - transformers
  - tokenizers
  - safetensors
  - h5py
  - pyarrow
  - tensorboard
  - huggingface_hub
  - pytest
  - ruff
  - mypy
  - shellcheck
