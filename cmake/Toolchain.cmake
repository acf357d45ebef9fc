# Language, warnings, optimisation and sanitizers for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, checkouts in different folders share their cached objects.
  # The sloppiness is what ccache's manual asks for with precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
                                  CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

# Kernels ask for -O3 themselves; elsewhere it only costs build time and size.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi)
# The kernels' planners are declared as such friends on purpose, and GCC 12 takes a moved variant for uninitialised.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-non-template-friend;-Wno-maybe-uninitialized>")
# Clang blames a caller of std::stable_sort for what libstdc++ 12 uses inside it, and lacks GCC's ivdep.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations;-Wno-unknown-pragmas>")
if(MUSTER_WERROR)
  add_compile_options(-Werror)
endif()

if(MUSTER_SANITIZE)
  set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1")
  add_compile_options(-fsanitize=${MUSTER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS MUSTER_SANITIZED)
  add_link_options(-fsanitize=${MUSTER_SANITIZE} $<$<LINK_LANG_AND_ID:C,Clang>:-fsanitize-link-c++-runtime> $<$<LINK_LANG_AND_ID:C,Clang>:-lstdc++>)
endif()

option(MUSTER_SANITIZE_THREADS "Build what has shared state with ThreadSanitizer" OFF)
add_custom_target(threaded_tests)

# muster_check_threads(NAME), after muster_test(NAME): that test also runs under ThreadSanitizer, less its cases that
# have "Fork" in their names.
function(muster_check_threads name)
  set_tests_properties(${name} PROPERTIES LABELS threads)
  add_dependencies(threaded_tests test_${name})
endfunction()

if(MUSTER_SANITIZE_THREADS)
  # The SIMD kernels share nothing between threads. They keep their usual flags, so ccache has them already.
  add_compile_options("$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,muster_cpu_simd>>:-fsanitize=thread;-O0;-g1>")
  # Optimising takes longer than it saves, except where a million tasks pass through.
  add_compile_options("$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,muster_pool>:-O1>")
  add_link_options(-fsanitize=thread)
endif()

# Clang leaves the sanitizers' symbols in a shared library for the program to define.
if(NOT MUSTER_SANITIZE)
  set(MUSTER_NO_UNDEFINED LINKER:--no-undefined)
endif()

# See src/sys/condition_wait.cpp.
set(MUSTER_WRAP_CONDITION_WAIT LINKER:--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
