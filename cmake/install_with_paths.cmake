# Runs during the install, since only then is `--prefix` known.
get_filename_component(PREFIX "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
if(PREFIX STREQUAL "/usr")
  set(CONFIG_FOLDER /etc/profgate)
else()
  set(CONFIG_FOLDER ${PREFIX}/etc/profgate)
endif()

macro(install_with_paths template path)
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  configure_file("${template}" "$ENV{DESTDIR}${path}" @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${path}")
endmacro()

install_with_paths("${packaging}/profgate.service.in" "${PREFIX}/lib/systemd/system/profgate.service")
install_with_paths("${generated}/profgate.1.in" "${PREFIX}/share/man/man1/profgate.1")

# It is the operator's from now on, so it is not in the manifest either.
if(EXISTS "$ENV{DESTDIR}${CONFIG_FOLDER}/config.yaml")
  message(STATUS "Keeping: $ENV{DESTDIR}${CONFIG_FOLDER}/config.yaml")
else()
  message(STATUS "Installing: $ENV{DESTDIR}${CONFIG_FOLDER}/config.yaml")
  configure_file("${packaging}/config.yaml" "$ENV{DESTDIR}${CONFIG_FOLDER}/config.yaml" COPYONLY NO_SOURCE_PERMISSIONS)
endif()
