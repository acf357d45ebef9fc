muster_stand_in(hip FOLDER hip SONAME libamdhip64.so.7 SOURCES libamdhip64.cpp LINKS stand_in_machine)
muster_stand_in(hiprtc FOLDER hip SONAME libhiprtc.so.7 SOURCES libhiprtc.cpp LINKS stand_in_compiler)
