# This workflow passes actionlint, but has not run on GitHub yet.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    # The CUDA tests run on the simulated GPU, so the runner needs no real one.
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    container:
      # The code is formatted and linted with Debian 12's clang 14, and Ubuntu's Chromium is a snap,
      # which does not run in a container.
      image: debian:12
      # The tests of clusters make namespaces, and others check that no process is left behind.
      options: --privileged --init --shm-size=4g
    env:
      LANG: C.UTF-8
      CUDA_HOME: /usr/local/cuda
    defaults:
      run:
        shell: bash
    steps:
      # Without git, the checkout would have no repository, from which scripts/lint lists the files.
      - name: Install git, pip and gdb
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates gdb git procps python3-pip
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # scripts/setup installs everything else. The wheels are a fraction of the toolkit's size.
      - name: Install CUDA and NCCL from NVIDIA's wheels
        run: |
          pip install --quiet --no-cache-dir --target /opt/wheels \
            nvidia-{cuda-{runtime,nvrtc,cupti,crt,cccl,nvcc},nvvm,nvtx}=='13.0.*' \
            nvidia-cublas=='13.1.*' nvidia-nccl-cu13==2.28.9
          cp -al /opt/wheels/nvidia/cu13 "$CUDA_HOME"
          cp -al /opt/wheels/nvidia/nccl/{include,lib} "$CUDA_HOME"
          # nvcc and CMake expect the names that the toolkit has.
          ln -s lib "$CUDA_HOME/lib64"
          ln -s libcudart.so.13 "$CUDA_HOME/lib/libcudart.so"
          echo "$CUDA_HOME/bin" >>"$GITHUB_PATH"
      - run: .ci/run
