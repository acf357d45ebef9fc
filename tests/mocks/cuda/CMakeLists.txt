muster_mock(cuda FOLDER cuda SONAME libcuda.so.1 SOURCES libcuda.cpp graphs.cpp LINKS mock_machine)

add_library(mock_nvrtc OBJECT libnvrtc.cpp)
add_library(mock_empty OBJECT empty.cpp)
add_library(mock_cublas OBJECT ../blas/libblaslt.cpp)
target_include_directories(mock_cublas PRIVATE ${PROJECT_SOURCE_DIR}/src)

# A whole stack of CUDA 13 beside the driver, and one of CUDA 12 apart.
set(folders cuda cuda12)
set(majors 13 12)
foreach(folder major IN ZIP_LISTS folders majors)
  muster_mock(nvrtc${major} FOLDER ${folder} SONAME libnvrtc.so.${major} LINKS mock_nvrtc mock_compiler)
  muster_mock(builtins${major} FOLDER ${folder} SONAME libnvrtc-builtins.so.${major}.0 LINKS mock_empty)
  muster_mock(cublasLt${major} FOLDER ${folder} SONAME libcublasLt.so.${major} LINKS mock_cublas mock_cuda)
  muster_mock(cublas${major} FOLDER ${folder} SONAME libcublas.so.${major} LINKS mock_empty mock_cublasLt${major})
endforeach()

muster_mock(cupti FOLDER cuda SONAME libcupti.so.13 SOURCES ../cupti/libcupti.cpp LINKS mock_cuda)
target_include_directories(mock_cupti PRIVATE ${PROJECT_SOURCE_DIR}/src)
