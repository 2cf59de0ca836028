# Objects rather than an archive, from which the linker would drop what only registers itself.
add_library(ranksweep_builtins OBJECT all_reduce.cpp collectives.cpp collective_case.cpp
                                      all_reduce_rmsnorm.cpp calibration.cpp)
target_sources(ranksweep_builtins PRIVATE attention.cpp blas.cpp gemm.cpp training/batches.cpp
               training/reference.cpp training/train_step.cpp training/trainer.cpp)
target_sources(ranksweep_builtins PRIVATE alltoallv.cpp hypercube.cpp matrix_file.cpp moe.cpp
               moe_routing.cpp overlap.cpp p2p.cpp)
ranksweep_configure_target(ranksweep_builtins)
target_compile_definitions(ranksweep_builtins PRIVATE RANKSWEEP_TOOLKIT_ROOT="${RANKSWEEP_RUN_TIME_ROOT}"
                                                      RANKSWEEP_CUDA_MAJOR="${RANKSWEEP_CUDA_MAJOR}")
target_link_libraries(ranksweep_builtins PUBLIC ranksweep_launcher)
file(GLOB builtin_kernels CONFIGURE_DEPENDS kernels/*)
ranksweep_embed_kernels(ranksweep_builtins builtin_kernels.cpp ${builtin_kernels})

add_executable(ranksweep main.cpp)
ranksweep_configure_target(ranksweep)
target_link_libraries(ranksweep PRIVATE ranksweep_builtins)
set_target_properties(ranksweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(../cmake/nccl_tests_links.cmake)
ranksweep_link_nccl_tests(${PROJECT_BINARY_DIR}/nccl-tests ../bin/ranksweep)

# What scripts/run needs.
add_custom_target(runnable DEPENDS ranksweep)
