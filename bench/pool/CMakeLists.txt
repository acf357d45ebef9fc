add_executable(bench_pool bench_pool.cpp)
target_link_libraries(bench_pool PRIVATE muster)

find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
  target_link_libraries(bench_pool PRIVATE TBB::tbb)
  target_compile_definitions(bench_pool PRIVATE WITH_TBB)
endif()
