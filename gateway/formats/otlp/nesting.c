#include "formats/otlp/nesting.h"

#include <stdatomic.h>

static atomic_int value_depth = OTLP_DEFAULT_VALUE_DEPTH, json_depth = OTLP_DEFAULT_JSON_DEPTH;

struct otlp_nesting otlp_nesting(void) {
    return (struct otlp_nesting){value_depth, json_depth};
}

void otlp_set_nesting(struct otlp_nesting limits) {
    value_depth = limits.value_depth;
    json_depth = limits.json_depth;
}
