# Run while a wheel is installed: copies the libraries that Muster links into it, with their licences.
#
# Each copy gets a name of its own. Under its usual name, whichever of it and the system's was loaded first would serve
# the whole process, and Python's ssl module could end up with a libcrypto that does not match its libssl.

cmake_policy(VERSION 3.25)

set(package $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(GLOB ours ${package}/lib/libmuster*.so)
file(GLOB programs ${package}/bin/muster ${package}/lib/muster-probe ${package}/_core*.so)

# The C and C++ libraries must be the machine's own, because its GPU drivers load into the same process.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${ours} RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so" "^libmuster")

# copy_licence(NAME): that of the Debian package which has the library NAME.
function(copy_licence name)
  execute_process(COMMAND dpkg-query --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:,]+" owner "${owner}")
  if(owner AND EXISTS /usr/share/doc/${owner}/copyright)
    file(MAKE_DIRECTORY ${package}/lib/licences)
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${package}/lib/licences/${owner}.txt)
  else()
    message(WARNING "The licence of ${name} was not found. Add it to the wheel before passing that on.")
  endif()
endfunction()

# These are linked in.
copy_licence(libglslang.a)
copy_licence(libSPIRV-Tools.a)
copy_licence(stb_image.h)

set(copies)
set(renames)
foreach(library IN LISTS needed)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} file)
  file(SHA256 ${file} digest)
  string(SUBSTRING ${digest} 0 8 digest)
  string(REPLACE ".so" "-muster-${digest}.so" unique ${name})
  file(COPY_FILE ${file} ${package}/lib/${unique})
  execute_process(COMMAND ${PATCHELF} --set-soname ${unique} ${package}/lib/${unique} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${PATCHELF} --set-rpath "$ORIGIN" ${package}/lib/${unique} COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND copies ${package}/lib/${unique})
  list(APPEND renames --replace-needed ${name} ${unique})
  copy_licence(${name})
endforeach()

if(renames)
  foreach(file IN LISTS ours programs copies)
    execute_process(COMMAND ${PATCHELF} ${renames} ${file} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endif()
