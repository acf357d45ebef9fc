muster_stand_in(icd FOLDER opencl SONAME libstand-in-icd.so SOURCES icd.cpp)
target_include_directories(stand_in_icd PRIVATE ${PROJECT_SOURCE_DIR}/src)
