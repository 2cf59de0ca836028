# Stand-ins for NVIDIA's libraries, for tests only. See docs/simulated-gpu.md.
add_custom_target(ranksweep_sim)

# Builds sim/lib<name>.so.<version>, which is also its SONAME.
function(ranksweep_add_sim_library name version)
  set(target ranksweep_sim_${name})
  add_library(${target} SHARED ${ARGN})
  ranksweep_configure_target(${target})
  target_link_libraries(${target} PRIVATE ranksweep_cuda_headers fmt::fmt Threads::Threads)
  if(NOT name STREQUAL "cuda")
    target_link_libraries(${target} PRIVATE ranksweep_sim_cuda)
  endif()
  # Optimised in every build type, or interpreted kernels would outlast the tests' time limits.
  target_compile_options(${target} PRIVATE -O2 -fopenmp-simd -fno-math-errno -ffp-contract=off
                                           -fno-semantic-interposition)
  # SSE2 cannot shift each lane by its own count, and PTX shifts all the time.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    target_compile_options(${target} PRIVATE -march=x86-64-v3)
  endif()
  # Stream threads run this code until the process ends, even after dlclose.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.${version} BUILD_RPATH_USE_ORIGIN ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
  add_dependencies(ranksweep_sim ${target})
endfunction()

ranksweep_add_sim_library(cuda 1
  device/context.cpp device/graph.cpp device/memory.cpp device/operation.cpp device/settings.cpp
  device/shared_file.cpp device/stream.cpp device/timeline.cpp
  driver/allocations.cpp driver/copies.cpp driver/cubin.cpp driver/devices.cpp driver/errors.cpp
  driver/events.cpp driver/launches.cpp driver/modules.cpp driver/streams.cpp
  driver/user_objects.cpp
  ptx/accessor.cpp ptx/atomics.cpp ptx/builder.cpp ptx/clusters.cpp ptx/comparisons.cpp
  ptx/conversions.cpp ptx/grid.cpp ptx/integers.cpp ptx/loads_and_stores.cpp ptx/matrices.cpp ptx/moves.cpp
  ptx/reals.cpp ptx/source.cpp ptx/statement.cpp ptx/synchronisation.cpp ptx/translate.cpp
  ptx/warp.cpp)
set_target_properties(ranksweep_sim_cuda PROPERTIES UNITY_BUILD_BATCH_SIZE 16)

ranksweep_add_sim_library(nccl 2
  nccl/collectives.cpp nccl/communicator.cpp nccl/error.cpp nccl/fabric.cpp nccl/reduction.cpp
  nccl/registry.cpp nccl/tuning.cpp nccl/api.cpp)
ranksweep_add_sim_library(cupti ${RANKSWEEP_CUDA_MAJOR} libraries/cupti.cpp)
ranksweep_add_sim_library(nvidia-ml 1 libraries/nvml.cpp)

# The product needs no header of cuBLAS, so it may be missing.
list(TRANSFORM RANKSWEEP_TOOLKIT_PARTS APPEND /include OUTPUT_VARIABLE suffixes)
find_path(RANKSWEEP_cublas_INCLUDE_DIR cublas_v2.h NO_DEFAULT_PATH
          PATHS ${RANKSWEEP_TOOLKIT_ROOT} PATH_SUFFIXES ${suffixes})
if(NOT RANKSWEEP_cublas_INCLUDE_DIR)
  message(STATUS "ranksweep: cublas_v2.h not found, so the simulated GPU lacks cuBLAS and its own tests")
  return()
endif()
ranksweep_add_sim_library(cublas ${RANKSWEEP_CUDA_MAJOR} libraries/cublas.cpp)
target_include_directories(ranksweep_sim_cublas SYSTEM PUBLIC ${RANKSWEEP_cublas_INCLUDE_DIR})

# For LD_PRELOAD under torch, whose pinned release needs CUDA 13. Its SONAME is the real runtime's,
# so the loader never opens that. The file has another name, because torch loads NVIDIA's libraries
# by their paths if it finds "libcudart.so" in its memory map.
if(RANKSWEEP_CUDA_MAJOR EQUAL 13)
  ranksweep_add_sim_library(runtime 13
    runtime/blas.cpp runtime/devices.cpp runtime/errors.cpp runtime/graphs.cpp runtime/kernels.cpp
    runtime/memory.cpp runtime/streams.cpp runtime/unsimulated.cpp)
  target_include_directories(ranksweep_sim_runtime SYSTEM PRIVATE ${RANKSWEEP_cublas_INCLUDE_DIR})
  # It brings the simulated NCCL along, which torch's RPATH would otherwise pass over.
  target_link_libraries(ranksweep_sim_runtime PRIVATE ranksweep_sim_nccl)
  set(versions ${CMAKE_CURRENT_SOURCE_DIR}/runtime/versions.map)
  target_link_options(ranksweep_sim_runtime PRIVATE
    LINKER:-soname,libcudart.so.13 LINKER:--version-script,${versions} LINKER:--no-as-needed)
  set_target_properties(ranksweep_sim_runtime PROPERTIES NO_SONAME ON LINK_DEPENDS ${versions})
endif()

find_library(RANKSWEEP_NVRTC_LIBRARY libnvrtc.so.${RANKSWEEP_CUDA_MAJOR}
  HINTS ${RANKSWEEP_nvrtc_INCLUDE_DIR}/../lib64 ${RANKSWEEP_nvrtc_INCLUDE_DIR}/../lib)
if(NOT RANKSWEEP_NVRTC_LIBRARY)
  message(STATUS "ranksweep: libnvrtc not found, so the simulated GPU's own tests are left out")
  return()
endif()
ranksweep_add_unit_test(sim_test LABELS cuda
  SOURCES tests/rig.cpp tests/arithmetic_test.cpp tests/cooperation_test.cpp tests/driver_test.cpp
          tests/launches_test.cpp tests/libraries_test.cpp tests/nccl_test.cpp tests/streams_test.cpp
          tests/capture_test.cpp
  LIBRARIES ranksweep_cuda_headers ranksweep_sim_cuda ranksweep_sim_nccl ranksweep_sim_cupti
            ranksweep_sim_nvidia-ml ranksweep_sim_cublas ${RANKSWEEP_NVRTC_LIBRARY})
target_compile_definitions(sim_test PRIVATE CUDA_INCLUDE_DIR="${RANKSWEEP_cuda_INCLUDE_DIR}")
# An RPATH, unlike a RUNPATH, wins over real libraries on LD_LIBRARY_PATH.
target_link_options(sim_test PRIVATE LINKER:--disable-new-dtags)
set_target_properties(sim_test PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR}/sim)
