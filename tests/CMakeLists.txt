find_package(GTest REQUIRED)

if(RANKSWEEP_HAS_CUDA)
  add_subdirectory(sim)
endif()
