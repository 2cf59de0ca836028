# ranksweep::ranksweep, the one target that users link. It passes on the public headers, MPI for
# native hooks, and of the other libraries only what the linker needs. The default main is in an
# archive, so a program that has its own keeps it.
add_library(ranksweep_library INTERFACE)
add_library(ranksweep::ranksweep ALIAS ranksweep_library)
set_target_properties(ranksweep_library PROPERTIES EXPORT_NAME ranksweep)
target_compile_features(ranksweep_library INTERFACE cxx_std_20)
target_link_libraries(ranksweep_library INTERFACE $<LINK_ONLY:ranksweep_main> MPI::MPI_CXX)

get_property(include_dirs GLOBAL PROPERTY RANKSWEEP_INCLUDE_DIRS)
target_include_directories(ranksweep_library INTERFACE "$<BUILD_INTERFACE:${include_dirs}>")
