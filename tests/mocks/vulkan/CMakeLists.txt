muster_mock(vulkan FOLDER vulkan SONAME libmock-vulkan.so SOURCES icd.cpp LINKS deps::vulkan)
target_include_directories(mock_vulkan PRIVATE ${PROJECT_SOURCE_DIR}/src)
file(WRITE ${PROJECT_BINARY_DIR}/mocks/vulkan/icd.json
     [[{"file_format_version": "1.0.0", "ICD": {"library_path": "./libmock-vulkan.so", "api_version": "1.3.0"}}]])
