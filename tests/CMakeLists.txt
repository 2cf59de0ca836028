find_package(GTest REQUIRED)

add_subdirectory(report)
add_subdirectory(unit)
if(RANKSWEEP_HAS_CUDA)
  add_subdirectory(sim)
endif()
