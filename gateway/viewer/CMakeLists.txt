find_program(NODE NAMES node nodejs REQUIRED)
find_program(NPM npm REQUIRED)

set(output ${CMAKE_CURRENT_BINARY_DIR})
set(manifests ${CMAKE_CURRENT_SOURCE_DIR}/package.json ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json)
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS src/*)

# Each build folder has packages of its own, so that several can build at once.
add_custom_command(
  OUTPUT ${output}/packages.stamp
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} ${output}
  COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch ${output}/packages.stamp
  DEPENDS ${manifests}
  COMMENT "Installing the viewer's npm packages")

add_custom_command(
  OUTPUT ${output}/pages.c
  COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/build.mjs ${output}
  DEPENDS ${output}/packages.stamp build.mjs tsconfig.json ${page_sources}
  COMMENT "Bundling the viewer's pages")

add_library(viewer STATIC ${output}/pages.c)
