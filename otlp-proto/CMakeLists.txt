find_program(PROTOC_C protoc-c REQUIRED)

set(names common traces profiles metrics logs responses)
list(TRANSFORM names APPEND .proto OUTPUT_VARIABLE declarations)
list(TRANSFORM names APPEND .pb-c.c OUTPUT_VARIABLE sources)
list(TRANSFORM names APPEND .pb-c.h OUTPUT_VARIABLE headers)

add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} ${declarations}
  DEPENDS ${declarations}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_library(otlp_proto STATIC ${sources})
target_include_directories(otlp_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(otlp_proto PUBLIC PkgConfig::PROTOBUF_C)
