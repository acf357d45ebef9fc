# Built with the tests, or on its own against an installed Muster: cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=PREFIX

cmake_minimum_required(VERSION 3.25)
project(muster_examples C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(muster 0.1 REQUIRED)
  enable_testing()
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE muster::muster muster::image)
add_test(NAME classify_example COMMAND classify digits.onnx pictures/7.png labels.txt unit
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/digits)
set_tests_properties(classify_example PROPERTIES PASS_REGULAR_EXPRESSION "^seven\n$")

foreach(program conv run_model)
  add_executable(${program} ${program}.c)
  set_target_properties(${program} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(${program} PRIVATE -pedantic-errors)
  target_link_libraries(${program} PRIVATE muster::muster)
endforeach()
add_test(NAME run_model_example COMMAND run_model ${CMAKE_CURRENT_SOURCE_DIR}/digits/digits.onnx)
set_tests_properties(run_model_example PROPERTIES PASS_REGULAR_EXPRESSION "^7\n$")
add_test(NAME conv_example COMMAND conv)
set_tests_properties(conv_example PROPERTIES PASS_REGULAR_EXPRESSION "^0 4 4 0\n0 4 4 0\n$")

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_executable(foreign_kernel foreign_kernel.c)
  target_link_libraries(foreign_kernel PRIVATE muster::muster OpenCL::OpenCL)
  add_test(NAME foreign_kernel_example COMMAND foreign_kernel)
  set_tests_properties(foreign_kernel_example PROPERTIES PASS_REGULAR_EXPRESSION "^349 498\n1677 2386\n$")
endif()
