#include "app/registry.h"

#define EVERY_COMPONENT(COMPONENT)                                                                           \
    COMPONENT(jfr_receiver)                                                                                  \
    COMPONENT(otlp_receiver)                                                                                 \
    COMPONENT(pyroscope_receiver)                                                                            \
    COMPONENT(jfr_files_receiver)                                                                            \
    COMPONENT(kafka_receiver)                                                                                \
    COMPONENT(correlate_processor)                                                                           \
    COMPONENT(resource_processor)                                                                            \
    COMPONENT(attributes_processor)                                                                          \
    COMPONENT(filter_processor)                                                                              \
    COMPONENT(frames_processor)                                                                              \
    COMPONENT(batch_processor)                                                                               \
    COMPONENT(aggregate_processor)                                                                           \
    COMPONENT(memory_limiter_processor)                                                                      \
    COMPONENT(otlp_grpc_exporter)                                                                            \
    COMPONENT(otlp_http_exporter)                                                                            \
    COMPONENT(pyroscope_exporter)                                                                            \
    COMPONENT(kafka_exporter)                                                                                \
    COMPONENT(file_exporter)                                                                                 \
    COMPONENT(store_exporter)                                                                                \
    COMPONENT(debug_exporter)                                                                                \
    COMPONENT(health_check_extension)                                                                        \
    COMPONENT(viewer_extension)                                                                              \
    COMPONENT(file_storage_extension)                                                                        \
    COMPONENT(bearertokenauth_extension)                                                                     \
    COMPONENT(basicauth_extension)

#define DECLARE(name) extern const struct component_type name;
#define ADDRESS(name) &(name),

EVERY_COMPONENT(DECLARE)

static const struct component_type *const types[] = {EVERY_COMPONENT(ADDRESS)};

const struct registry registry = {types, COUNT_OF(types)};
