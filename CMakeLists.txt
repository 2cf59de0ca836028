cmake_minimum_required(VERSION 3.22)
project(ranksweep VERSION 0.2.0 LANGUAGES C CXX)

option(RANKSWEEP_CUDA "Build the CUDA back end when its headers are found" ON)
option(RANKSWEEP_TESTS "Build the tests and the simulated GPU" ON)
option(RANKSWEEP_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(cmake/add_benchmark.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(collectives)
add_subdirectory(worker)
add_subdirectory(analysis)
add_subdirectory(launcher)
include(cmake/library.cmake)

# Inside another project, the library is all that is wanted.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

add_subdirectory(benchmarks)
include(cmake/install.cmake)

if(RANKSWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/install)
endif()
