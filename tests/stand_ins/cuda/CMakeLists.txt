muster_stand_in(cuda FOLDER cuda SONAME libcuda.so.1 SOURCES libcuda.cpp graphs.cpp LINKS stand_in_machine)

add_library(stand_in_nvrtc OBJECT libnvrtc.cpp)
add_library(stand_in_empty OBJECT empty.cpp)
add_library(stand_in_cublas OBJECT ../cublas/libcublas.cpp)
target_include_directories(stand_in_cublas PRIVATE ${PROJECT_SOURCE_DIR}/src)

# A whole stack of CUDA 13 beside the driver, and one of CUDA 12 apart.
set(folders cuda cuda12)
set(majors 13 12)
foreach(folder major IN ZIP_LISTS folders majors)
  muster_stand_in(nvrtc${major} FOLDER ${folder} SONAME libnvrtc.so.${major} LINKS stand_in_nvrtc stand_in_compiler)
  muster_stand_in(builtins${major} FOLDER ${folder} SONAME libnvrtc-builtins.so.${major}.0 LINKS stand_in_empty)
  muster_stand_in(cublasLt${major} FOLDER ${folder} SONAME libcublasLt.so.${major} LINKS stand_in_empty)
  muster_stand_in(cublas${major} FOLDER ${folder} SONAME libcublas.so.${major}
                  LINKS stand_in_cublas stand_in_cublasLt${major} stand_in_cuda)
endforeach()

muster_stand_in(cupti FOLDER cuda SONAME libcupti.so.13 SOURCES ../cupti/libcupti.cpp LINKS stand_in_cuda)
target_include_directories(stand_in_cupti PRIVATE ${PROJECT_SOURCE_DIR}/src)
