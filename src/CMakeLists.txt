# One target per folder, lowest layer first. docs/internals/architecture.md says which may include which.

muster_layer(base base LINKS Threads::Threads)
muster_layer(sys sys USES base LINKS deps::xxhash ${CMAKE_DL_LIBS})
# xxHash is compiled in, and checks all of a model's cached weights as it starts.
set_source_files_properties(sys/digest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS -O3)
muster_layer(hal hal USES base)
muster_layer(parallel parallel USES sys)
muster_layer(trace trace USES sys LINKS nlohmann_json::nlohmann_json)
muster_layer(cpu_driver drivers/cpu USES parallel trace)
muster_layer(opencl_driver drivers/opencl USES hal trace)
muster_layer(cuda_like_drivers drivers/cuda_like USES hal trace)
muster_layer(vulkan_driver drivers/vulkan USES hal trace LINKS deps::vulkan deps::glslang_headers EXCLUDE /vulkan/glsl/)
muster_layer(runtime runtime USES cpu_driver opencl_driver vulkan_driver cuda_like_drivers LINKS nlohmann_json::nlohmann_json)
muster_layer(ops ops USES base)
muster_layer(tensor tensor USES runtime)
# Highway compiles each of these once for each target, by including it again.
muster_layer(cpu_simd kernels/cpu/simd USES base LINKS deps::highway)
set_target_properties(muster_cpu_simd PROPERTIES UNITY_BUILD OFF)
muster_layer(cpu_kernels kernels/cpu USES ops cpu_driver cpu_simd EXCLUDE /cpu/simd/)
muster_layer(gpu_kernels kernels/gpu USES ops)
include(kernels/gpu/Embed.cmake)
muster_layer(ir ir USES ops tensor)
muster_layer(passes passes USES ir)
muster_layer(plan plan USES passes cpu_kernels gpu_kernels)
muster_layer(exec exec USES plan)
muster_layer(pool pool USES runtime)
muster_layer(formats formats USES sys LINKS nlohmann_json::nlohmann_json deps::zip EXCLUDE /formats/images/)
muster_layer(images formats/images USES formats LINKS nlohmann_json::nlohmann_json JPEG::JPEG PNG::PNG deps::exif
             deps::webp_demux deps::webp deps::tiff deps::gif deps::stb)
# stb_image is compiled in. It would take the colours that a damaged file leaves out of its palette from the stack.
set_source_files_properties(formats/images/bmp.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS "-ftrivial-auto-var-init=zero;-Wno-unused-function")
muster_layer(onnx onnx USES exec formats LINKS deps::protozero)
muster_layer(schedule schedule USES exec pool LINKS nlohmann_json::nlohmann_json)
muster_layer(selftest selftest USES exec)
muster_layer(tasks tasks USES schedule onnx LINKS nlohmann_json::nlohmann_json EXCLUDE /src/tasks/files/)
muster_layer(api api USES tasks selftest LINKS nlohmann_json::nlohmann_json EXCLUDE /src/api/image/)
muster_layer(capi capi USES api EXCLUDE /src/capi/image/)

target_compile_definitions(muster_api PRIVATE MUSTER_VERSION="${PROJECT_VERSION}")

if(MUSTER_SANITIZE)
  # The kernels and the references that check them are too slow to test unoptimised.
  set_property(TARGET muster_cpu_simd muster_cpu_kernels muster_base APPEND PROPERTY COMPILE_OPTIONS -O1)
  set_source_files_properties(selftest/case_runner.cpp ops/array.cpp PROPERTIES COMPILE_OPTIONS -O1)
  # Clang takes four times as long over checks that can describe their fault. These trap, which gives a stack trace.
  set_property(TARGET muster_cpu_simd muster_cpu_kernels APPEND PROPERTY COMPILE_OPTIONS
               $<$<CXX_COMPILER_ID:Clang>:-fsanitize-trap=undefined>)
else()
  target_compile_options(muster_cpu_simd PRIVATE -O3)
  target_compile_options(muster_cpu_kernels PRIVATE $<IF:$<BOOL:${MUSTER_SANITIZE_THREADS}>,-O1,-O3>)
endif()

# Nothing reads errno or the floating-point flags, and keeping them exact stops loops from being vectorised.
set_property(TARGET muster_cpu_simd muster_cpu_kernels APPEND PROPERTY COMPILE_OPTIONS -fno-math-errno -fno-trapping-math)
# After a precompiled header GCC optimises with that header's flags, which costs the micro-kernel a quarter of its speed.
set_target_properties(muster_cpu_simd muster_cpu_kernels PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)

# GCC otherwise moves single-use results to their uses, interleaving the unrolled steps until the sums are spilled.
set_source_files_properties(kernels/cpu/simd/gemm.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
# On x86 it otherwise leaves independent polynomials one after the other, each waiting for its own last step.
set_source_files_properties(kernels/cpu/simd/functions.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

list(TRANSFORM MUSTER_SIMD_TARGETS PREPEND HWY_ OUTPUT_VARIABLE simd_targets)
list(JOIN simd_targets "|" simd_targets)
target_compile_definitions(muster_cpu_simd PRIVATE "HWY_DISABLED_TARGETS=(~(${simd_targets}|HWY_EMU128|HWY_SCALAR))")

add_library(muster SHARED)
add_library(muster::muster ALIAS muster)
target_link_libraries(muster PRIVATE muster_capi_linked)
target_include_directories(muster PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# The compute pool's threads run the library's code until the process ends, so it must never be unloaded.
target_link_options(muster PRIVATE LINKER:-z,nodelete ${MUSTER_NO_UNDEFINED})
target_link_options(muster PRIVATE ${MUSTER_WRAP_CONDITION_WAIT})
# It tells the weights that this build has cached from those of any other.
target_link_options(muster PRIVATE LINKER:--build-id)

# The library runs this program, from its own folder, to try a vendor's driver before it loads it.
add_executable(muster_probe probe/main.cpp)
set_target_properties(muster_probe PROPERTIES OUTPUT_NAME muster-probe RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_libraries(muster_probe PRIVATE muster_runtime_linked)
add_dependencies(muster muster_probe)

# It loads this from there too, to compile a kernel for Vulkan.
add_library(muster_glsl MODULE drivers/vulkan/glsl/glsl.cpp)
target_include_directories(muster_glsl PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(muster_glsl PRIVATE glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits)
target_link_options(muster_glsl PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections ${MUSTER_NO_UNDEFINED})
add_dependencies(muster muster_glsl)

# The image library and the command use a few helpers that libmuster hides. An archive gives each only those.
add_library(muster_helpers STATIC)
target_link_libraries(muster_helpers PRIVATE muster_formats_linked)
target_include_directories(muster_helpers INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(muster_helpers INTERFACE fmt::fmt)

file(GLOB file_job CONFIGURE_DEPENDS tasks/files/*.cpp)
add_library(muster_image SHARED api/image/image.cpp ${file_job} capi/boundary.cpp capi/image/files.cpp)
muster_compile_in_batches(muster_image)
add_library(muster::image ALIAS muster_image)
target_link_libraries(muster_image PUBLIC muster PRIVATE muster_images muster_helpers)
target_link_options(muster_image PRIVATE LINKER:--exclude-libs,ALL ${MUSTER_NO_UNDEFINED})

muster_layer(command cli LINKS CLI11::CLI11 nlohmann_json::nlohmann_json)
if(NOT MUSTER_SANITIZE AND NOT MUSTER_SANITIZE_THREADS)
  # These parse, print and call the layers below. Optimising them further would only lengthen the build.
  set_property(TARGET muster_command muster_onnx muster_selftest muster_capi APPEND PROPERTY COMPILE_OPTIONS -O1)
endif()
add_executable(muster_cli)
set_target_properties(muster_cli PROPERTIES OUTPUT_NAME muster)
target_link_libraries(muster_cli PRIVATE muster_command muster muster_image muster_helpers)
