# Sanitizer builds compile a target's sources in batches, which is about three times as quick. Should two private names
# clash there, rename one.
#
# These layers seldom change, so ccache has their objects one by one, in any checkout.
if(MUSTER_SANITIZE AND NOT MUSTER_FUZZ)
  set(MUSTER_UNBATCHED muster_base muster_ops muster_onnx muster_formats muster_images muster_cpu_kernels)
endif()
function(muster_compile_in_batches target)
  find_program(PYTHON3 python3)
  if(NOT PYTHON3 OR NOT (MUSTER_SANITIZE OR MUSTER_SANITIZE_THREADS) OR target IN_LIST MUSTER_UNBATCHED)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  execute_process(COMMAND ${PYTHON3} -B ${PROJECT_SOURCE_DIR}/scripts/batches.py ${sources} OUTPUT_VARIABLE groups
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  foreach(source group IN ZIP_LISTS sources groups)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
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
  muster_compile_in_batches(muster_${name})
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
