# A script that every build runs. It touches OUTPUT only when the commit has changed, and only main.c includes that.
set(commit unknown)
if(EXISTS ${SOURCE}/.git)
  execute_process(
    COMMAND git describe --always --dirty --abbrev=12 --exclude=*
    WORKING_DIRECTORY ${SOURCE}
    OUTPUT_VARIABLE described
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(described)
    set(commit ${described})
  endif()
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#define PROFGATE_COMMIT \"${commit}\"\n")
