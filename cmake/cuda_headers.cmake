# Finds the headers of CUDA and NCCL; their libraries are opened at run time. It sets:
#
#   RANKSWEEP_MISSING_HEADERS    those not found; the rest holds only if there are none
#   RANKSWEEP_CUDA_MAJOR         12 or 13
#   RANKSWEEP_CUDA_INCLUDE_DIRS  in the order for the compiler
#   RANKSWEEP_TOOLKIT_ROOT       the toolkit, or the folder `nvidia` of NVIDIA's wheels
#   RANKSWEEP_TOOLKIT_PARTS      the folders below a root that may have an include/ and a lib/

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  # Servers, then Jetson.
  set(toolkit_parts . targets/sbsa-linux targets/aarch64-linux extras/CUPTI)
else()
  set(toolkit_parts . targets/${CMAKE_SYSTEM_PROCESSOR}-linux extras/CUPTI)
endif()

# Sets RANKSWEEP_<header>_INCLUDE_DIR. The arguments that follow are roots to try before the others.
macro(_ranksweep_find_header header)
  string(REGEX REPLACE "\\.h$" "" name ${header})
  string(MAKE_C_IDENTIFIER ${name} name)
  list(TRANSFORM RANKSWEEP_TOOLKIT_PARTS APPEND /include OUTPUT_VARIABLE suffixes)
  find_path(RANKSWEEP_${name}_INCLUDE_DIR ${header}
    HINTS ${ARGN} ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH ENV CONDA_PREFIX ${nvcc_root}
    PATHS /usr/local/cuda ${wheel_roots} PATH_SUFFIXES ${suffixes})
  if(RANKSWEEP_${name}_INCLUDE_DIR)
    get_filename_component(include_dir "${RANKSWEEP_${name}_INCLUDE_DIR}" ABSOLUTE)
    list(APPEND RANKSWEEP_CUDA_INCLUDE_DIRS "${include_dir}")
  else()
    list(APPEND RANKSWEEP_MISSING_HEADERS ${header})
  endif()
endmacro()

find_program(RANKSWEEP_NVCC nvcc)
set(nvcc_root "")
if(RANKSWEEP_NVCC)
  get_filename_component(nvcc_root "${RANKSWEEP_NVCC}/../.." ABSOLUTE)
endif()
execute_process(COMMAND python3 -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                OUTPUT_VARIABLE wheel_roots ERROR_QUIET)

set(RANKSWEEP_MISSING_HEADERS "")
set(RANKSWEEP_CUDA_INCLUDE_DIRS "")
set(RANKSWEEP_TOOLKIT_PARTS ${toolkit_parts} cu13 cuda_runtime)
_ranksweep_find_header(cuda.h)
if(RANKSWEEP_MISSING_HEADERS)
  return()
endif()

file(STRINGS "${include_dir}/cuda.h" version REGEX "^#define CUDA_VERSION +[0-9]+")
string(REGEX MATCH "[0-9]+" version "${version}")
if(NOT version GREATER_EQUAL 12000)
  set(RANKSWEEP_MISSING_HEADERS "cuda.h of CUDA 12 or later (${include_dir} has '${version}')")
  unset(RANKSWEEP_cuda_INCLUDE_DIR CACHE)
  return()
endif()
math(EXPR RANKSWEEP_CUDA_MAJOR "${version} / 1000")
string(REGEX REPLACE "(/cu[0-9]+|/cuda_runtime)?/include$" "" RANKSWEEP_TOOLKIT_ROOT "${include_dir}")

# Wheels of both majors can lie side by side, and must not be mixed.
if(RANKSWEEP_CUDA_MAJOR EQUAL 12)
  set(wheel_parts cuda_runtime cuda_nvrtc cuda_nvcc cuda_cccl cuda_cupti nvtx cublas)
else()
  set(wheel_parts cu${RANKSWEEP_CUDA_MAJOR})
endif()
set(RANKSWEEP_TOOLKIT_PARTS ${toolkit_parts} ${wheel_parts} nccl)

# nccl.h needs crt/ and, in later toolkits, nv/target. Each is a package of its own.
set(headers nvrtc.h cupti.h nvtx3/nvToolsExt.h crt/host_defines.h)
if(EXISTS "${include_dir}/cuda_fp16.h")
  file(STRINGS "${include_dir}/cuda_fp16.h" needs_target REGEX "include <nv/target>")
  if(needs_target)
    list(APPEND headers nv/target)
  endif()
endif()
foreach(header IN LISTS headers)
  _ranksweep_find_header(${header} "${RANKSWEEP_TOOLKIT_ROOT}")
endforeach()
_ranksweep_find_header(nccl.h ENV NCCL_HOME "${RANKSWEEP_TOOLKIT_ROOT}")

# The toolkit may have an nccl.h too.
if(RANKSWEEP_nccl_INCLUDE_DIR AND NOT EXISTS "${include_dir}/cuda.h")
  list(PREPEND RANKSWEEP_CUDA_INCLUDE_DIRS "${include_dir}")
endif()
list(REMOVE_DUPLICATES RANKSWEEP_CUDA_INCLUDE_DIRS)
