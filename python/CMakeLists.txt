# The package, complete in build/python so that it can be imported from there.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ranksweep)
nanobind_add_module(_engine NB_SUPPRESS_WARNINGS NOMINSIZE module.cpp python_callable.cpp
                    python_interpreter.cpp python_measure.cpp python_results.cpp)
ranksweep_configure_target(_engine)
target_link_libraries(_engine PRIVATE ranksweep_launcher)
set_target_properties(_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS ranksweep/*.py ranksweep/*.pyi)
foreach(source IN LISTS sources ITEMS ${PROJECT_BINARY_DIR}/bin/ranksweep)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  # NVIDIA's wheels lie beside the package, and MPI often outside the loader's path.
  list(TRANSFORM RANKSWEEP_TOOLKIT_PARTS REPLACE ".+" "$ORIGIN/../nvidia/\\0/lib"
       OUTPUT_VARIABLE wheel_folders)
  set_target_properties(_engine ranksweep PROPERTIES INSTALL_RPATH "${wheel_folders}"
                                                     INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _engine ranksweep DESTINATION ranksweep)
endif()
