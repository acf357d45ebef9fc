# One suite for every driver, which MUSTER_TEST_DRIVER names. The mocks' folders add the runs for CUDA and HIP.

muster_test(drivers LINKS muster_selftest_linked)

add_test(NAME drivers_opencl COMMAND test_drivers --gtest_brief=1)
set_tests_properties(drivers_opencl PROPERTIES ENVIRONMENT "MUSTER_TEST_DRIVER=opencl;POCL_DEVICES=pthread pthread")
