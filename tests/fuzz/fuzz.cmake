# The targets serve three programs: the fuzzer, a replay of their seeds and findings, and the allocation test.
file(GLOB target_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
list(FILTER target_sources EXCLUDE REGEX "(_test|/fuzzer)\\.c$")
add_library(fuzz_targets STATIC EXCLUDE_FROM_ALL ${target_sources})
target_link_libraries(fuzz_targets PUBLIC unit_helpers)

foreach(name fuzz_replay_test allocation_test)
  add_executable(${name} EXCLUDE_FROM_ALL tests/fuzz/${name}.c)
  target_link_libraries(${name} fuzz_targets)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# Only our own calls are wrapped, and not those inside libraries.
target_link_options(allocation_test PRIVATE
  -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup,--wrap=strndup)

# make/fuzz.mk builds it with clang. Other builds list it too, so that the linter finds its flags.
add_executable(fuzzer EXCLUDE_FROM_ALL tests/fuzz/fuzzer.c)
target_link_libraries(fuzzer fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
