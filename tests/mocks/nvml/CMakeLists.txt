muster_mock(nvml FOLDER nvml SONAME libnvidia-ml.so.1 SOURCES libnvidia_ml.cpp)

# As a library too old, or too new, to have every function.
muster_mock(nvml_partial FOLDER nvml_partial SONAME libnvidia-ml.so.1 SOURCES libnvidia_ml.cpp)
target_compile_definitions(mock_nvml_partial PRIVATE WITHOUT_TEMPERATURE)
