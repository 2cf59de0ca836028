# Settings that every target of this project shares.
#
# Sources are compiled in unity batches, because parsing the same library headers again for each
# small file would take most of the build and of clang-tidy's time. Names in anonymous namespaces
# must therefore be unique within a target.
function(ranksweep_configure_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow
                                           -Wno-missing-field-initializers)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    # Pages of notes on a change in GCC 10.
    target_compile_options(${target} PRIVATE -Wno-psabi)
  endif()
  if(RANKSWEEP_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON POSITION_INDEPENDENT_CODE ON)
endfunction()

# 0 makes one batch of each target: the least work from nothing, and the most after an edit.
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
endif()

# A GoogleTest executable in build/tests, registered with CTest under its own name. Each suite in
# APART is slow, and a test of its own that runs beside the rest.
function(ranksweep_add_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES;LABELS;APART" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  ranksweep_configure_target(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Test bodies are not worth the optimiser's time.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(tests ${name})
  set(others "-")
  foreach(suite IN LISTS ARG_APART)
    add_test(NAME ${name}.${suite} COMMAND ${name} --gtest_brief=1 --gtest_filter=${suite}.*)
    list(APPEND tests ${name}.${suite})
    string(APPEND others "${suite}.*:")
  endforeach()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 --gtest_filter=${others})
  set_tests_properties(${tests} PROPERTIES LABELS "${ARG_LABELS}" TIMEOUT 600)
endfunction()

# The static library ranksweep_NAME of one folder. Its public headers are in the folder's include/.
function(ranksweep_add_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;CUDA_SOURCES;HOST_ONLY_SOURCES;LIBRARIES" ${ARGN})
  set(target ranksweep_${name})
  add_library(${target} STATIC ${ARG_SOURCES})
  ranksweep_configure_target(${target})
  # An enclosing project may have no build type, and these loops run between the clock reads.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
  target_link_libraries(${target} PUBLIC ${ARG_LIBRARIES})
  set_target_properties(${target} PROPERTIES EXPORT_NAME detail_${name})
  set_property(GLOBAL APPEND PROPERTY RANKSWEEP_LIBRARIES ${target})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    set_property(GLOBAL APPEND PROPERTY RANKSWEEP_INCLUDE_DIRS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${target} PUBLIC
                               $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
  if(RANKSWEEP_HAS_CUDA)
    target_sources(${target} PRIVATE ${ARG_CUDA_SOURCES})
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:ranksweep_cuda_headers>)
  else()
    target_sources(${target} PRIVATE ${ARG_HOST_ONLY_SOURCES})
  endif()
endfunction()
