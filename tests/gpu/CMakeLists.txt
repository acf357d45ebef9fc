add_library(gpu_test_support OBJECT devices.cpp recorder.cpp)
target_include_directories(gpu_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(gpu_test_support PUBLIC muster_selftest GTest::gmock)
target_compile_options(gpu_test_support PUBLIC -O0)
target_compile_definitions(gpu_test_support PRIVATE FALLBACK_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")

# PoCL, Oclgrind and hiprtc each bring an LLVM, so each gets a process of its own.
function(muster_gpu_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE gpu_test_support muster_selftest_linked GTest::gmock_main)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1)
  # A run with empty caches compiles every kernel.
  set_tests_properties(${name} PROPERTIES TIMEOUT 7200)
endfunction()

muster_gpu_test(gpu_kernels results_test.cpp planning_test.cpp)
muster_gpu_test(gpu_races oclgrind_test.cpp)
muster_gpu_test(gpu_toolkits toolkits_test.cpp)
set_tests_properties(gpu_races gpu_toolkits PROPERTIES LABELS sweep)
