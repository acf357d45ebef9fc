# Muster's declarations beside vendors' headers, and its compilers' calls on the real libraries. None needs a card.

muster_test(cuda_toolkits LINKS muster_cuda_like_drivers_linked)
# The vendors' headers define the same names.
set_target_properties(test_cuda_toolkits PROPERTIES UNITY_BUILD OFF)

find_path(MUSTER_CUDA_HEADERS cuda.h HINTS /usr/local/cuda/include)
if(MUSTER_CUDA_HEADERS)
  target_include_directories(test_cuda_toolkits SYSTEM PRIVATE ${MUSTER_CUDA_HEADERS} ${MUSTER_CUDA_HEADERS}/../extras/CUPTI/include)
endif()
find_path(MUSTER_HIP_HEADERS hip/hip_runtime_api.h HINTS /opt/rocm/include)
if(MUSTER_HIP_HEADERS)
  target_include_directories(test_cuda_toolkits SYSTEM PRIVATE ${MUSTER_HIP_HEADERS})
endif()
