# The Python package. The build tree holds an importable copy: PYTHONPATH=BUILD/python.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python module needs nanobind: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

set(package ${PROJECT_BINARY_DIR}/python/muster)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(muster_python ${abi} FREE_THREADED NB_SUPPRESS_WARNINGS NB_DOMAIN muster ${sources})
muster_compile_in_batches(muster_python)
target_link_libraries(muster_python PRIVATE muster muster_image)
set_target_properties(muster_python PROPERTIES
                      OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")

# nanobind adds its own library to this folder, under a name that depends on the interpreter. Its warnings are not ours.
get_directory_property(foreign_targets BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM foreign_targets muster_python)
set_property(TARGET ${foreign_targets} APPEND PROPERTY COMPILE_OPTIONS -w)

# Links rather than copies, so that an edit to Python source needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/muster muster/*)
list(REMOVE_ITEM files __pycache__)
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/muster/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

if(SKBUILD)
  install(TARGETS muster_python LIBRARY DESTINATION . COMPONENT runtime)
endif()
if(SKBUILD AND NOT MUSTER_PORTABLE)
  find_program(PATCHELF patchelf)
  if(PATCHELF)
    install(CODE "set(PATCHELF \"${PATCHELF}\")" COMPONENT runtime)
    install(SCRIPT ${PROJECT_SOURCE_DIR}/cmake/BundleLibraries.cmake COMPONENT runtime)
  else()
    message(WARNING "Without patchelf the wheel works only where this machine's libraries are installed. "
                    "On Debian or Ubuntu: apt-get install patchelf")
  endif()
endif()
