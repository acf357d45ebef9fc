muster_mock(hip FOLDER hip SONAME libamdhip64.so.7 SOURCES libamdhip64.cpp LINKS mock_machine)
muster_mock(hiprtc FOLDER hip SONAME libhiprtc.so.7 SOURCES libhiprtc.cpp LINKS mock_compiler)
