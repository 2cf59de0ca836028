# The tests build the example as users do. Here it only meets our warnings and clang-tidy.
set(example ${PROJECT_SOURCE_DIR}/benchmarks/example)
add_library(example_objects OBJECT ${example}/example.cpp ${example}/native/native.cpp)
ranksweep_configure_target(example_objects)
target_compile_options(example_objects PRIVATE -O0)
target_link_libraries(example_objects PRIVATE ranksweep::ranksweep)

# For scripts/gpu-check. Only on request, since nvcc refuses many host compilers.
if(RANKSWEEP_HAS_CUDA AND RANKSWEEP_NVCC)
  find_library(RANKSWEEP_CUDART_LIBRARY cudart_static
               HINTS ${RANKSWEEP_cuda_INCLUDE_DIR}/../lib64 ${RANKSWEEP_cuda_INCLUDE_DIR}/../lib)
endif()
if(RANKSWEEP_CUDART_LIBRARY)
  add_custom_command(OUTPUT square.o
    COMMAND ${RANKSWEEP_NVCC} -arch=all-major -Xcompiler -fPIC -c ${example}/native/square.cu -o square.o
    DEPENDS ${example}/native/square.cu ${example}/native/square.hpp VERBATIM)
  ranksweep_add_benchmark(native_bench
    SOURCES ${example}/native/native.cpp ${CMAKE_CURRENT_BINARY_DIR}/square.o)
  target_link_libraries(native_bench PRIVATE ${RANKSWEEP_CUDART_LIBRARY} ${CMAKE_DL_LIBS} rt)
  set_target_properties(native_bench PROPERTIES
    EXCLUDE_FROM_ALL ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
