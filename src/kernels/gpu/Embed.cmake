# Embeds the kernels' texts in muster_gpu_kernels. Comments and blank lines are left out, so that rewording one leaves
# the caches of compiled kernels valid.
block()
  file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/source/*.cl ${CMAKE_CURRENT_LIST_DIR}/prelude/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(lookups "")
  foreach(path IN LISTS files)
    cmake_path(GET path STEM name)
    file(READ ${path} text)
    string(REGEX REPLACE " *//[^\n]*" "" text "\n${text}")
    string(REGEX REPLACE "\n+" "\n" text "${text}")
    string(APPEND lookups "    if (name == \"${name}\") return R\"text(${text})text\";\n")
  endforeach()

  set(generated ${CMAKE_CURRENT_BINARY_DIR}/kernel_texts.cpp)
  file(WRITE ${generated}.new "#include \"kernels/gpu/texts.hpp\"\n\n"
    "std::string_view muster::gpu::text_of(std::string_view name) {\n${lookups}    return {};\n}\n")
  file(COPY_FILE ${generated}.new ${generated} ONLY_IF_DIFFERENT)
  target_sources(muster_gpu_kernels PRIVATE ${generated})
endblock()
