/* answers/explain/leak_sites.h: the allocation sites of one JVM whose survivors keep growing, on the heap or
 * in native memory. model/survival.h has the test. */
#pragma once

#include "answers/explain/trend.h"
#include "answers/question.h"

struct leak_site {
    bool is_native;
    struct slice method, class_name, root_path; /* They are in the question's arena, and may be empty. */
    double samples;
    double bytes_a_second; /* It is 0 if the recorder does not let one tell. */
    int64_t followed_ns;   /* For so long, it has kept what it allocated. */
    bool is_confirmed;     /* Dead objects cannot be among its survivors. */
};

struct leak_sites {
    VECTOR(struct leak_site) list;
    bool has_heap_samples, has_native_samples; /* They were enough to tell. */
};

bool leak_sites_find(struct question *question, const struct store_jvm *jvm, struct leak_sites *sites,
                     struct error *err);
