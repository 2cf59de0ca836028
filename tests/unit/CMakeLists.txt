ranksweep_add_unit_test(unit_test
  SOURCES accuracy_test.cpp cache_test.cpp control_test.cpp elements_test.cpp frames_test.cpp
          groups_test.cpp pattern_test.cpp protocol_test.cpp registry_test.cpp results_file_test.cpp
          secrets_test.cpp statistics_test.cpp text_test.cpp warnings_test.cpp
  LIBRARIES ranksweep_worker
  LABELS unit)
target_compile_definitions(unit_test PRIVATE RANKSWEEP_DOCS="${PROJECT_SOURCE_DIR}/docs"
                           RANKSWEEP_BUILTIN_KERNELS="${PROJECT_SOURCE_DIR}/benchmarks/kernels")
