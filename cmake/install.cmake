# What `cmake --install` lays out. docs/install.md lists it.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(agent_jar ${PROJECT_SOURCE_DIR}/build/profgate-agent.jar)

add_custom_target(
  commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${generated}/commit.h -P
          ${CMAKE_CURRENT_LIST_DIR}/commit.cmake
  BYPRODUCTS ${generated}/commit.h
  COMMENT "Checking the commit"
  VERBATIM)
add_dependencies(profgate commit)
target_include_directories(profgate PRIVATE ${generated})

# The man page and the completions are made from the program's own help.
set(manuals profgate.1.in profgate.bash profgate.zsh profgate.fish)
list(TRANSFORM manuals PREPEND ${generated}/)
add_custom_command(
  OUTPUT ${manuals}
  COMMAND python3 -B ${packaging}/write_manuals.py $<TARGET_FILE:profgate> ${generated}
  DEPENDS profgate ${packaging}/write_manuals.py ${packaging}/command_help.py ${packaging}/completions.py
          ${packaging}/man_page.py ${packaging}/profgate.1.in
  COMMENT "Writing the man page and the shell completions"
  VERBATIM)
add_custom_target(manuals ALL DEPENDS ${manuals})

add_custom_target(
  agent_jar ALL
  COMMAND make -s -C ${PROJECT_SOURCE_DIR} -o packages build/profgate-agent.jar
  COMMENT "Building the agent"
  VERBATIM)

install(TARGETS profgate DESTINATION bin)
# Alone in its folder, which the OpenTelemetry Operator copies whole.
install(FILES ${agent_jar} DESTINATION share/profgate)
install(FILES ${generated}/profgate.bash DESTINATION share/bash-completion/completions RENAME profgate)
install(FILES ${generated}/profgate.zsh DESTINATION share/zsh/site-functions RENAME _profgate)
install(FILES ${generated}/profgate.fish DESTINATION share/fish/vendor_completions.d)
install(FILES ${packaging}/profgate.sysusers DESTINATION lib/sysusers.d RENAME profgate.conf)
install(FILES README.md SECURITY.md CHANGELOG.md LICENSE NOTICE DESTINATION share/doc/profgate)
install(DIRECTORY config docs DESTINATION share/doc/profgate)

install(CODE "set(packaging \"${packaging}\")\nset(generated \"${generated}\")")
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/install_with_paths.cmake)
