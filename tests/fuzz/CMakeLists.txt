# libFuzzer targets. `make fuzz` builds and runs them; other builds only tell the linter about their sources.

if(NOT MUSTER_FUZZ)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(fuzz_sources PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_sources PRIVATE muster_images muster_onnx)
  return()
endif()

set(guided -O1 -fsanitize=fuzzer-no-link)
target_compile_options(muster_formats PRIVATE ${guided})
target_compile_options(muster_images PRIVATE ${guided})
target_compile_options(muster_trace PRIVATE ${guided} -O0)

# Watching comparisons would halve the speed, and models have a mutator that knows which numbers matter.
foreach(layer base sys ops onnx ir passes plan exec)
  target_compile_options(muster_${layer} PRIVATE ${guided} -fno-sanitize-coverage=trace-cmp)
endforeach()

# Optimising these takes minutes.
foreach(layer ir passes plan exec)
  target_compile_options(muster_${layer} PRIVATE -O0)
endforeach()

# Models do not use the ops that have names.
get_target_property(sources muster_ops SOURCES)
list(FILTER sources EXCLUDE REGEX /ops/named/)
set_target_properties(muster_ops PROPERTIES SOURCES "${sources}")

# These are linked but never reached.
foreach(layer opencl_driver vulkan_driver cuda_like_drivers gpu_kernels)
  target_compile_options(muster_${layer} PRIVATE -fno-sanitize=all -g0)
endforeach()

add_custom_target(fuzz_targets)

# muster_fuzzer(NAME SOURCES file... LINKS library...): the program fuzz_NAME.
function(muster_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(fuzz_${name} ${name}.cpp ${arg_SOURCES})
  muster_compile_in_batches(fuzz_${name})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LINKS})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz_targets fuzz_${name})
endfunction()

muster_fuzzer(arrays LINKS muster_formats_linked)
muster_fuzzer(images LINKS muster_images_linked)
muster_fuzzer(texts LINKS muster_images_linked muster_trace_linked)
muster_fuzzer(models SOURCES model_mutator.cpp model_tree.cpp LINKS muster_onnx_linked)
target_compile_options(fuzz_models PRIVATE -O1)
