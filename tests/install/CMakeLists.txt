# The tests build the example as users do. Here it only meets our warnings and clang-tidy.
set(example ${PROJECT_SOURCE_DIR}/benchmarks/example)
add_library(example_objects OBJECT ${example}/example.cpp ${example}/native/native.cpp)
ranksweep_configure_target(example_objects)
target_compile_options(example_objects PRIVATE -O0)
target_link_libraries(example_objects PRIVATE ranksweep::ranksweep)
