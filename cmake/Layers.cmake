# Most of the time that a source takes goes into its headers, so sources are compiled in unity batches, after a
# precompiled header. Private names must therefore differ throughout a target. Sanitizer builds hold them to that, by
# making each target one batch.
option(MUSTER_UNITY_BUILD "Compile sources in batches, with a precompiled header" ON)

set(MUSTER_COMMON_HEADERS <algorithm> <array> <atomic> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory>
                          <mutex> <optional> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)

# muster_compile_in_batches(TARGET [SHARES_HEADER other] [MORE_HEADERS header...])
#
# `other` has the same flags, and precompiles the header for both.
function(muster_compile_in_batches target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SHARES_HEADER" "MORE_HEADERS")
  if(NOT MUSTER_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20)
  if(MUSTER_SANITIZE OR MUSTER_SANITIZE_THREADS)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  elseif(arg_SHARES_HEADER STREQUAL target)
    target_precompile_headers(${target} PRIVATE ${MUSTER_COMMON_HEADERS} ${arg_MORE_HEADERS})
  elseif(arg_SHARES_HEADER)
    target_precompile_headers(${target} REUSE_FROM ${arg_SHARES_HEADER})
  endif()
  # GCC would take each source for a header, where a private type in a public struct is a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# muster_layer(NAME FOLDER [USES layer...] [LINKS library...] [EXCLUDE regex])
#
# Makes the sources in FOLDER the object library muster_NAME. Object files do not pass through other object libraries,
# so muster_NAME_linked stands for the layer together with everything below it: link that into a program.
function(muster_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "EXCLUDE" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_library(muster_${name} OBJECT ${sources})
  muster_compile_in_batches(muster_${name} SHARES_HEADER muster_base)
  target_include_directories(muster_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(muster_${name} PUBLIC fmt::fmt ${arg_LINKS})

  add_library(muster_${name}_linked INTERFACE)
  target_sources(muster_${name}_linked INTERFACE $<TARGET_OBJECTS:muster_${name}>)
  target_link_libraries(muster_${name}_linked INTERFACE muster_${name})
  foreach(lower IN LISTS arg_USES)
    target_link_libraries(muster_${name}_linked INTERFACE muster_${lower}_linked)
  endforeach()
endfunction()

# Adds each folder here that has a CMakeLists.txt of its own.
function(muster_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
