add_executable(ranks_test large_counts_test.cpp mpi_control_test.cpp)
ranksweep_configure_target(ranks_test)
target_compile_options(ranks_test PRIVATE -O0)
target_link_libraries(ranks_test PRIVATE ranksweep_collectives GTest::gtest)

foreach(ranks 1 2 3)
  add_test(NAME ranks_test_${ranks}
           COMMAND ${MPIEXEC_EXECUTABLE} -np ${ranks} --oversubscribe --stdin none
                   $<TARGET_FILE:ranks_test> --gtest_brief=1)
  set_tests_properties(ranks_test_${ranks} PROPERTIES LABELS ranks TIMEOUT 120
    ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
endforeach()
