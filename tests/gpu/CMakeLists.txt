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

# muster_vulkan_test(NAME KINDS COMMAND...): on the mock that poses as KINDS, where the validation layers must be silent.
function(muster_vulkan_test name kinds)
  add_test(NAME ${name} COMMAND ${ARGN})
  set(variables MUSTER_TEST_DRIVER=vulkan VK_ICD_FILENAMES=${PROJECT_BINARY_DIR}/mocks/vulkan/icd.json MOCK_VULKAN=${kinds}
      VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
      VK_LAYER_SETTINGS_PATH=${PROJECT_SOURCE_DIR}/tests/mocks/vulkan)
  if(kinds MATCHES minimum)
    list(APPEND variables LP_NATIVE_VECTOR_WIDTH=128)  # subgroups of 4
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${variables}" FAIL_REGULAR_EXPRESSION "Validation |VUID-|SYNC-")
endfunction()

# Test programs have the runtime linked in, and it looks for the shader compiler beside itself.
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ../lib/libmuster_glsl.so ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libmuster_glsl.so SYMBOLIC)

set(beyond_the_table --gtest_brief=1 --gtest_filter=OnGpu.Integers*:OnGpu.Casts*:OnGpu.Maths*:OnGpu.ABadIndex*)
muster_vulkan_test(gpu_vulkan_driver software test_drivers --gtest_brief=1)
muster_vulkan_test(gpu_vulkan_discrete_driver discrete test_drivers --gtest_brief=1)
muster_vulkan_test(gpu_vulkan_extremes software test_gpu_kernels ${beyond_the_table})
muster_vulkan_test(gpu_vulkan_minimum_extremes minimum test_gpu_kernels ${beyond_the_table})
muster_vulkan_test(gpu_vulkan_selftest software muster_cli selftest --devices vulkan:0)
muster_vulkan_test(gpu_vulkan_minimum_selftest minimum muster_cli selftest --devices vulkan:0)
muster_vulkan_test(gpu_vulkan_every_tile discrete test_gpu_kernels --gtest_brief=1 --gtest_filter=OnGpu.*CasesMatch*)

muster_gpu_test(gpu_races oclgrind_test.cpp)
muster_gpu_test(gpu_toolkits toolkits_test.cpp)
# The dependency group `toolkits` has it beside the headers that CMAKE_INCLUDE_PATH names.
find_program(MUSTER_NVDISASM nvdisasm HINTS /usr/local/cuda/bin $ENV{CMAKE_INCLUDE_PATH}/../bin)
target_compile_definitions(test_gpu_toolkits PRIVATE NVDISASM="${MUSTER_NVDISASM}")
set_tests_properties(gpu_vulkan_minimum_selftest gpu_vulkan_every_tile gpu_races gpu_toolkits PROPERTIES LABELS sweep)
