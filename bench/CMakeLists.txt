add_executable(profile_model profile_model.cpp)
target_link_libraries(profile_model PRIVATE muster_onnx_linked)

add_executable(fma_peak fma_peak.cpp)
target_include_directories(fma_peak PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(fma_peak PRIVATE $<TARGET_PROPERTY:muster_cpu_simd,COMPILE_DEFINITIONS>)
target_link_libraries(fma_peak PRIVATE deps::highway Threads::Threads)

muster_add_subfolders()
