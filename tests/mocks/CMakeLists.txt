# Libraries that take the place of vendors' in tests. README.md says how to use them.

# They play the part of binaries built elsewhere, and switch stacks in ways that sanitizers cannot follow.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX sanitize)
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()
add_compile_options(-O1 -g0)
include_directories(${PROJECT_SOURCE_DIR}/tests)

add_custom_target(mocks)

# muster_mock(NAME FOLDER folder SONAME file [SOURCES file...] [LINKS library...])
#
# The target mock_NAME, as mocks/FOLDER/SONAME in the build tree. It has no run path and no other name.
function(muster_mock name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;SONAME" "SOURCES;LINKS")
  add_library(mock_${name} SHARED ${arg_SOURCES})
  set_target_properties(mock_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${arg_SONAME} SUFFIX "" SKIP_BUILD_RPATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mocks/${arg_FOLDER})
  target_link_libraries(mock_${name} PRIVATE ${arg_LINKS} Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(mock_${name} PRIVATE LINKER:--no-as-needed)
  add_dependencies(mocks mock_${name})
endfunction()

add_library(mock_machine OBJECT cuda_core/machine.cpp cuda_core/streams.cpp cuda_core/memory.cpp
            cuda_core/kernels.cpp cuda_core/fibers.cpp cuda_core/libraries.cpp)
add_library(mock_compiler OBJECT cuda_core/compiler.cpp cuda_core/inline_ptx.cpp)
set_source_files_properties(cuda_core/compiler.cpp PROPERTIES COMPILE_DEFINITIONS
                            "HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\";CORE_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/cuda_core\"")

muster_add_subfolders()
