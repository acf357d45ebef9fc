muster_stand_in(nvml FOLDER nvml SONAME libnvidia-ml.so.1 SOURCES libnvidia_ml.cpp)

# As a library too old, or too new, to have every function.
muster_stand_in(nvml_partial FOLDER nvml_partial SONAME libnvidia-ml.so.1 SOURCES libnvidia_ml.cpp)
target_compile_definitions(stand_in_nvml_partial PRIVATE WITHOUT_TEMPERATURE)
