# The CUDA and HIP drivers on the mock libraries.

muster_test(cuda LINKS muster_api_linked nlohmann_json::nlohmann_json)
add_dependencies(test_cuda mocks)
set_target_properties(test_cuda PROPERTIES ENABLE_EXPORTS ON)  # a graph's host function is known by its symbol

set(folder ${PROJECT_BINARY_DIR}/mocks)
set(compiled ${folder}/cache)
if(DEFINED ENV{MOCK_CACHE_DIR})
  set(compiled $ENV{MOCK_CACHE_DIR})
endif()
set(on_mocks MOCK_LAZY=1 MOCK_CACHE_DIR=${compiled} MUSTER_CACHE_DIR=${folder}/muster_cache
                 MUSTER_DRIVERS=cpu,cuda,hip LD_LIBRARY_PATH=${folder}/cuda:${folder}/hip)
set(unmasked CUDA_VISIBLE_DEVICES=unset: HIP_VISIBLE_DEVICES=unset:)
set_tests_properties(cuda PROPERTIES ENVIRONMENT "${on_mocks}" ENVIRONMENT_MODIFICATION "${unmasked}")

foreach(driver cuda hip)
  add_test(NAME drivers_${driver} COMMAND test_drivers --gtest_brief=1)
  add_test(NAME selftest_${driver} COMMAND muster_cli selftest --devices ${driver}:1)
  set_tests_properties(drivers_${driver} selftest_${driver} PROPERTIES
                       ENVIRONMENT "${on_mocks};MUSTER_TEST_DRIVER=${driver}" ENVIRONMENT_MODIFICATION "${unmasked}")
endforeach()
# HIP then finds every kernel compiled.
set_tests_properties(selftest_hip PROPERTIES DEPENDS selftest_cuda)
