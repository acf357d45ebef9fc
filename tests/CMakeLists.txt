# muster_test(NAME LINKS library...): the program test_NAME from the sources in the folder NAME.
function(muster_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  add_executable(test_${name} ${sources})
  muster_compile_in_batches(test_${name} SHARES_HEADER test_base MORE_HEADERS <gmock/gmock.h>)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Optimising test code takes far longer than running it.
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE ${arg_LINKS} fmt::fmt GTest::gmock_main rapidcheck)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

muster_test(base LINKS muster_sys_linked)
muster_test(parallel LINKS muster_parallel_linked)
muster_check_threads(parallel)
muster_test(runtime LINKS muster_runtime_linked)

add_library(guarded_device OBJECT support/guarded_device.cpp)
target_include_directories(guarded_device PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(guarded_device PRIVATE -O1)
target_link_libraries(guarded_device PRIVATE muster_exec GTest::gtest)
muster_test(kernels LINKS guarded_device muster_selftest_linked)
target_compile_definitions(test_kernels PRIVATE "BUILT_FOR_AVX512=$<IN_LIST:AVX3,${MUSTER_SIMD_TARGETS}>")
muster_test(exec LINKS guarded_device muster_selftest_linked)

muster_test(formats LINKS muster_images_linked)
muster_test(api LINKS muster)
muster_test(capi LINKS muster muster_image)

muster_add_subfolders()

add_executable(declare_ops ../scripts/declare_ops.cpp)
target_link_libraries(declare_ops PRIVATE muster_ops_linked)
add_test(NAME op_declarations COMMAND declare_ops --check WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
