cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

find_package(ranksweep 0.1 REQUIRED)

ranksweep_add_benchmark(user_bench
  SOURCES user.cpp
  KERNELS kernels/user.cu kernels/user.cpp kernels/scaled.h)
