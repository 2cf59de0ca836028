ranksweep_add_library(kernels
  SOURCES cache.cpp compiler.cpp shared_library.cpp sources.cpp host/cpu.cpp host/limits.cpp
          host/host_compiler.cpp host/host_device.cpp
  CUDA_SOURCES cuda/cuda_compiler.cpp cuda/cuda_device.cpp cuda/cuda_kernel.cpp cuda/cuda_stream.cpp
               cuda/driver.cpp cuda/toolkit.cpp
  HOST_ONLY_SOURCES no_cuda.cpp
  LIBRARIES ranksweep_core)
target_link_libraries(ranksweep_kernels PRIVATE PkgConfig::ranksweep_hwloc)
list(JOIN RANKSWEEP_TOOLKIT_PARTS : toolkit_parts)
list(JOIN RANKSWEEP_RUN_TIME_INCLUDE_DIRS : include_dirs)
target_compile_definitions(ranksweep_kernels PRIVATE
  RANKSWEEP_TOOLKIT_ROOT="${RANKSWEEP_RUN_TIME_ROOT}" RANKSWEEP_TOOLKIT_PARTS="${toolkit_parts}"
  RANKSWEEP_CUDA_INCLUDE_DIRS="${include_dirs}"
  RANKSWEEP_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")

file(GLOB library_kernel_sources CONFIGURE_DEPENDS include/ranksweep/device/*.h harness/*)
ranksweep_embed_kernels(ranksweep_kernels library_kernel_sources.inc ${library_kernel_sources})
target_include_directories(ranksweep_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
