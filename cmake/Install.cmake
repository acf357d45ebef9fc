# What `cmake --install` lays out. The component "runtime" is the part that also goes into the Python wheel.

include(CMakePackageConfigHelpers)

set(libraries muster muster_image)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/muster)
set(export_list ${CMAKE_CURRENT_LIST_DIR}/exports.map)

set_target_properties(muster_image PROPERTIES EXPORT_NAME image)
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH "$ORIGIN" LINK_DEPENDS ${export_list})
foreach(library IN LISTS libraries)
  target_compile_features(${library} INTERFACE cxx_std_20)
  target_link_options(${library} PRIVATE "LINKER:--version-script=${export_list}")
endforeach()
# A wheel cannot hold the symbolic links of a versioned library.
if(NOT SKBUILD)
  set_target_properties(${libraries} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

# Every path is relative, so the prefix may be chosen at install time and moved afterwards.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(muster_probe PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(muster_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

install(TARGETS ${libraries} EXPORT muster LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS muster_glsl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
install(TARGETS muster_cli COMPONENT runtime)
install(TARGETS muster_probe RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)

install(DIRECTORY include/muster TYPE INCLUDE COMPONENT development)
install(FILES LICENSE TYPE DOC COMPONENT documentation)
install(FILES cmake/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME muster
        COMPONENT documentation)
install(EXPORT muster NAMESPACE muster:: FILE muster-config.cmake DESTINATION ${package_folder} COMPONENT development)
write_basic_package_version_file(muster-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/muster-config-version.cmake DESTINATION ${package_folder} COMPONENT development)

function(muster_pkg_config name description requires library)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/muster.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endfunction()

muster_pkg_config(muster "${PROJECT_DESCRIPTION}" "" muster)
muster_pkg_config(muster-image "Images as input for Muster" muster muster_image)
