muster_mock(icd FOLDER opencl SONAME libmock-icd.so SOURCES icd.cpp)
target_include_directories(mock_icd PRIVATE ${PROJECT_SOURCE_DIR}/src)
