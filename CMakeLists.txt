cmake_minimum_required(VERSION 3.25)

find_program(some_compiler NAMES ${CMAKE_CXX_COMPILER} $ENV{CXX} c++ g++ clang++ NO_CACHE)
if(NOT some_compiler AND NOT CMAKE_TOOLCHAIN_FILE)
  message(FATAL_ERROR "Muster needs a C++20 compiler. On Debian or Ubuntu:\n apt-get install g++")
endif()

project(muster VERSION 0.2.0 DESCRIPTION "Tensor and neural-network work on every device a machine has" LANGUAGES C CXX)

option(MUSTER_BUILD_TESTS "Build the C++ tests and the profiler" OFF)
option(MUSTER_BUILD_PYTHON "Build the Python module" OFF)
option(MUSTER_FUZZ "Build the libFuzzer targets; needs Clang and no other tests" OFF)
option(MUSTER_PORTABLE "Link everything but glibc in; for scripts/dist" OFF)
option(MUSTER_WERROR "Treat compiler warnings as errors" OFF)
# SVE cannot be among them: the kernels keep vectors in arrays, which needs their length at compile time.
set(MUSTER_SIMD_TARGETS "AVX3;AVX2;SSE4;NEON" CACHE STRING "Highway's targets to build, beside the scalar fallback")
set(MUSTER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(MUSTER_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(MUSTER_PORTABLE)
  include(cmake/Portable.cmake)
endif()

if(MUSTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
elseif(MUSTER_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
