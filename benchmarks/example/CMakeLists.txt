cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES CXX)

find_package(ranksweep 0.1 REQUIRED)

ranksweep_add_benchmark(example_bench
  SOURCES example.cpp
  KERNELS kernels/peer_mean.cu kernels/peer_mean.cpp)

option(EXAMPLE_NATIVE "Also build native_bench, which needs nvcc" OFF)
if(EXAMPLE_NATIVE)
  enable_language(CUDA)
  ranksweep_add_benchmark(native_bench SOURCES native/native.cpp native/square.cu)
endif()
