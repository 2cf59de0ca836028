add_executable(concurrent_ranks concurrent_ranks.cpp)
ranksweep_configure_target(concurrent_ranks)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/benchmarks/kernels/*)
ranksweep_embed_kernels(concurrent_ranks concurrent_kernels.cpp ${kernels} next_call.cu)
target_link_libraries(concurrent_ranks PRIVATE ranksweep_kernels)
set_target_properties(concurrent_ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME concurrent_ranks COMMAND concurrent_ranks 3)
set_tests_properties(concurrent_ranks PROPERTIES LABELS cuda TIMEOUT 600
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim)
