# Run as a script, this writes OUTPUT: C++ that registers the bytes of each of FILES.
if(CMAKE_SCRIPT_MODE_FILE)
  set(code "#include <ranksweep/kernel.hpp>\n\n[[maybe_unused]] static const bool embedded_kernels[]{\n")
  foreach(path IN LISTS FILES)
    # A source goes by its file name; the library's own headers by the path they are included with.
    string(REGEX MATCH "(ranksweep/device/)?[^/]+$" name "${path}")
    file(READ "${path}" digits HEX)
    file(SIZE "${path}" size)
    string(REGEX REPLACE ".." "\\\\x\\0" bytes "${digits}")
    string(APPEND code "ranksweep::detail::embed_kernel_source(\"${name}\", {\"${bytes}\", ${size}}),\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${code}};\n")
  return()
endif()

# Adds to `target` a generated file of that name, which embeds the kernel sources that follow.
function(ranksweep_embed_kernels target file_name)
  set(paths "")
  foreach(path IN LISTS ARGN)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND paths "${path}")
  endforeach()
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${file_name}")
  add_custom_command(OUTPUT "${output}"
    COMMAND ${CMAKE_COMMAND} "-DOUTPUT=${output}" "-DFILES=${paths}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${paths} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    COMMENT "Embedding the kernels of ${target}" VERBATIM)
  target_sources(${target} PRIVATE "${output}")
  set_source_files_properties("${output}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
