muster_test(discovery LINKS muster_runtime_linked)

find_path(MUSTER_NVML_INCLUDE_DIR nvml.h HINTS /usr/local/cuda ENV CUDA_HOME ENV CONDA_PREFIX
          PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
if(MUSTER_NVML_INCLUDE_DIR)
  target_include_directories(test_discovery SYSTEM PRIVATE ${MUSTER_NVML_INCLUDE_DIR})
endif()
