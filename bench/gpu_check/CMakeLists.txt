add_executable(time_device time_device.cpp)
target_link_libraries(time_device PRIVATE muster)
