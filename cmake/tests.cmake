pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each tests/unit/NAME_test.c is a program. The other files there are helpers that any of them may use.
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/unit/*_test.c)
file(GLOB_RECURSE unit_helpers CONFIGURE_DEPENDS tests/unit/*.c)
list(FILTER unit_helpers EXCLUDE REGEX "_test\\.c$")

add_library(unit_helpers STATIC ${unit_helpers})
target_link_libraries(unit_helpers PUBLIC app PkgConfig::CMOCKA)
target_include_directories(unit_helpers PUBLIC tests/unit)
target_compile_definitions(unit_helpers PUBLIC TESTS_FOLDER="tests")

add_custom_target(unit_tests)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} unit_helpers)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# Each tests/bench/NAME_bench.c is a program too.
file(GLOB benchmarks CONFIGURE_DEPENDS tests/bench/*_bench.c)
foreach(source ${benchmarks})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} unit_helpers)
endforeach()

include(tests/fuzz/fuzz.cmake OPTIONAL)
