# Everything needed to build, test and run Phasor on CPUs.
channels: [conda-forge, nodefaults]
dependencies:
  - libtorch=2.10.*=cpu_mkl*
  - openmpi=5.0.*
  - hdf5=2.1.*=nompi*
  - highfive=3.3.*
  - tomlplusplus=3.3.*
  - cli11=2.7.*
  - spdlog=1.17.*
  - nlohmann_json=3.12.*
  - libparquet=24.0.*
  - zlib=1.3.*
  - zstd=1.5.*
  - pcre2=10.47.*
  - libutf8proc=2.11.*
  - xxhash=0.8.*
  - huggingface_hub=1.*  # the `hf` command, for hf:OWNER/NAME sources
  - clangxx=22.1.0
  - clang-tools=22.1.0
  - lld=22.1.*
  - cmake=4.4.*
  - ninja=1.*
  - ccache=4.*
  - pkg-config=0.29.*
  - catch2=3.16.*
