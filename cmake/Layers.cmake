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
