/* answers/explain/trend.h: whether the floor of a JVM's memory keeps rising. */
#pragma once

#include "store/read/reader.h"

enum memory_area {
    AREA_HEAP, /* What is left of it after each collection. It includes what died in the old generation. */
    AREA_LIVE_HEAP, /* What is left of it once the old generation has been collected too. */
    AREA_METASPACE,
    AREA_NATIVE, /* What is resident beyond all that the heap and the metaspace could be. */
};

struct memory_trend {
    bool is_known, is_rising;
    double first_bytes, last_bytes, bytes_a_second;
    int64_t length_ns;
};

struct memory_trend trend_find(const struct store_jvm *jvm, enum memory_area area);

/* The heap just after a full collection shortly before that time, or -1. */
int64_t heap_after_full_collection(const struct store_jvm *jvm, int64_t time_ns);
