# What `make dist` adds to a build whose dependencies are static libraries: nothing but glibc is needed to run it.

find_package(ZLIB REQUIRED)
target_link_libraries(deps::webp_demux INTERFACE deps::webp)
target_link_libraries(deps::zip INTERFACE ZLIB::ZLIB)
target_link_libraries(deps::tiff INTERFACE JPEG::JPEG ZLIB::ZLIB)

# A shared C++ library of ours would take the place of the machine's, which its GPU drivers need. So each binary has a
# private one. Exceptions pass between them, and for that they must share one unwinder: libgcc_s.
foreach(binary muster muster_image muster_glsl muster_probe muster_cli)
  target_link_options(${binary} PRIVATE -static-libstdc++ -shared-libgcc LINKER:--exclude-libs,ALL LINKER:--gc-sections)
endforeach()
if(MUSTER_BUILD_PYTHON)
  target_link_options(muster_python PRIVATE -static-libstdc++ -shared-libgcc LINKER:--exclude-libs,ALL)
endif()

if(SKBUILD)  # manylinux has libgcc_s
  install(DIRECTORY ${MUSTER_NOTICES}/ DESTINATION lib/licences COMPONENT runtime)
  return()
endif()
install(DIRECTORY ${MUSTER_NOTICES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices)

# In a folder of its own, where the linker of a user's program does not find it.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgcc_s.so.1
                OUTPUT_VARIABLE unwinder OUTPUT_STRIP_TRAILING_WHITESPACE)
file(REAL_PATH ${unwinder} unwinder)
install(FILES ${unwinder} DESTINATION ${CMAKE_INSTALL_LIBDIR}/muster RENAME libgcc_s.so.1)
set_property(TARGET muster muster_image muster_glsl muster_probe APPEND PROPERTY INSTALL_RPATH "$ORIGIN/muster")
set_property(TARGET muster_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}/muster")

# A partial link would copy these parts of glibc in, which must stay the program's own. It finds empty ones first.
foreach(part dl m pthread)
  file(CONFIGURE OUTPUT empty/lib${part}.a CONTENT "!<arch>\n")
endforeach()

# libmuster.a has one object for each shared library, with the same contents and the same names visible.
function(muster_link_object name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/HideSymbols.cmake)
  set_target_properties(${name} PROPERTIES SUFFIX .o LINKER_LANGUAGE CXX POSITION_INDEPENDENT_CODE OFF)
  target_link_options(${name} PRIVATE -r -nostdlib -L${PROJECT_BINARY_DIR}/empty LINKER:--force-group-allocation)
  add_custom_command(TARGET ${name} POST_BUILD VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DOBJECT=$<TARGET_FILE:${name}> -DCORE=$<TARGET_FILE_DIR:${name}>/core_object.o
                             -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY}
                             -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/HideSymbols.cmake)
endfunction()

set(CMAKE_CXX_STANDARD_LIBRARIES -l:libstdc++.a)
muster_link_object(core_object)
target_link_libraries(core_object PRIVATE muster_capi_linked)
target_link_options(core_object PRIVATE ${MUSTER_WRAP_CONDITION_WAIT})
muster_link_object(image_object $<TARGET_OBJECTS:muster_image>)
target_link_libraries(image_object PRIVATE muster_images muster_helpers)
add_dependencies(image_object core_object)

set(archive ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libmuster.a)
add_custom_command(OUTPUT ${archive} DEPENDS core_object image_object VERBATIM
                   COMMAND ${CMAKE_AR} rcs ${archive} $<TARGET_FILE:core_object> $<TARGET_FILE:image_object>)
add_custom_target(muster_static ALL DEPENDS ${archive})
install(FILES ${archive} DESTINATION ${CMAKE_INSTALL_LIBDIR})

add_library(muster_static_interface INTERFACE)
set_target_properties(muster_static_interface PROPERTIES EXPORT_NAME static)
target_compile_features(muster_static_interface INTERFACE cxx_std_20)
target_link_libraries(muster_static_interface INTERFACE $<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/libmuster.a pthread dl m)
install(TARGETS muster_static_interface EXPORT muster INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
muster_pkg_config(muster-static "Muster and its images as a static library" "" ":libmuster.a -lpthread -ldl -lm")
