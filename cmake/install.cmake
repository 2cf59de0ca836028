# What `cmake --install` and CPack put in a prefix. No installed file names the prefix, so it can
# be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ranksweep)

# MPI often lies outside the loader's path, as a module or in a conda environment.
set_target_properties(ranksweep PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ranksweep)

# Not in bin/, where they would hide the real ones.
set(links_dir ${CMAKE_INSTALL_LIBEXECDIR}/ranksweep/nccl-tests)
file(RELATIVE_PATH from_links /${links_dir} /${CMAKE_INSTALL_BINDIR}/ranksweep)
ranksweep_link_nccl_tests(${PROJECT_BINARY_DIR}/installed-links ${from_links})
install(DIRECTORY ${PROJECT_BINARY_DIR}/installed-links/ DESTINATION ${links_dir})

get_property(libraries GLOBAL PROPERTY RANKSWEEP_LIBRARIES)
# So that what scripts/run has built can be installed.
add_dependencies(runnable ${libraries})
install(TARGETS ranksweep_library ${libraries} EXPORT ranksweep-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
get_property(include_dirs GLOBAL PROPERTY RANKSWEEP_INCLUDE_DIRS)
list(TRANSFORM include_dirs APPEND /ranksweep)
install(DIRECTORY ${include_dirs} TYPE INCLUDE)

install(EXPORT ranksweep-targets NAMESPACE ranksweep:: DESTINATION ${package_dir})
# A project that builds with one release builds with every later one.
write_basic_package_version_file(ranksweep-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ranksweep-config.cmake cmake/add_benchmark.cmake cmake/embed_kernels.cmake
              ${PROJECT_BINARY_DIR}/ranksweep-config-version.cmake
        DESTINATION ${package_dir})

install(DIRECTORY docs/ TYPE DOC)
install(DIRECTORY benchmarks/example DESTINATION ${CMAKE_INSTALL_DATADIR}/ranksweep
        PATTERN "build*" EXCLUDE)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME ranksweep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
