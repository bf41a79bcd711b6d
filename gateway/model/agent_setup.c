#include "model/agent_setup.h"

#include "base/text.h"

#include <stdlib.h>

void agent_setup_set(struct agent_setup *setup, enum agent_fact fact, struct slice text) {
    text = utf8_head(text, AGENT_FACT_LONGEST);
    if (slice_equal(slice_of(setup->facts[fact]), text)) return;
    free(setup->facts[fact]);
    setup->facts[fact] = text.size ? strndup((const char *)text.data, text.size) : NULL;
}

size_t agent_setup_bytes(const struct agent_setup *setup) {
    size_t bytes = 0;
    for (size_t i = 0; i < AGENT_FACT_COUNT; i++) bytes += slice_of(setup->facts[i]).size;
    return bytes;
}

void agent_setup_free(struct agent_setup *setup) {
    for (size_t i = 0; i < AGENT_FACT_COUNT; i++) free(setup->facts[i]);
    *setup = (struct agent_setup){0};
}
