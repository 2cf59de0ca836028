# Read by find_package(ranksweep). All other dependencies are compiled in, or opened at run time.
cmake_policy(VERSION 3.22)
include(CMakeFindDependencyMacro)
find_dependency(MPI COMPONENTS CXX)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(ZLIB)
find_dependency(PkgConfig)
pkg_check_modules(ranksweep_hwloc REQUIRED QUIET IMPORTED_TARGET hwloc>=2.1)

include(${CMAKE_CURRENT_LIST_DIR}/ranksweep-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/add_benchmark.cmake)
