/* formats/otlp/nesting.h: how deep OTLP may be nested. The limits are the process's, since an exporter that
 * splits a request must be able to read again whatever a receiver let in. Any thread may call. */
#pragma once

#define OTLP_DEFAULT_VALUE_DEPTH 32 /* Arrays and maps inside one another, in one value. */
#define OTLP_DEFAULT_JSON_DEPTH 160 /* Objects and arrays. A value takes up to four for each of its own. */

/* The readers recurse, so the limits have limits. */
#define OTLP_HIGHEST_VALUE_DEPTH 240
#define OTLP_HIGHEST_JSON_DEPTH 1024

struct otlp_nesting {
    int value_depth, json_depth;
};

struct otlp_nesting otlp_nesting(void);
void otlp_set_nesting(struct otlp_nesting limits);
