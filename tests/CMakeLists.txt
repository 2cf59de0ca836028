find_package(GTest REQUIRED)

add_subdirectory(benchmarks)
add_subdirectory(report)
add_subdirectory(unit)
if(RANKSWEEP_HAS_CUDA)
  add_subdirectory(sim)
  add_dependencies(runnable ranksweep_sim)
endif()
