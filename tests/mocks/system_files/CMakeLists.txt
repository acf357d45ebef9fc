muster_mock(system_files FOLDER system_files SONAME libsystem_files.so SOURCES redirect.cpp)
