# All that ranksweep needs, for a machine where you are not root. See docs/installing.md.
name: ranksweep
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx
  - cmake
  - ninja
  - pkg-config
  - openmpi
  - cli11
  - fmt
  - libboost-devel
  - libhwloc
  - zlib
  - openblas
  - nlohmann_json
  - xxhash
  # The CUDA back end. Without these the build is host-only.
  - cuda-version=13
  - cuda-cudart-dev
  - cuda-crt
  - cuda-nvcc-tools
  - cuda-nvrtc-dev
  - cuda-cupti-dev
  - cuda-nvtx-dev
  - libcublas
  - nccl
