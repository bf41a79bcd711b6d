/* formats/jfr/types.h: the types that a chunk declares, and how to step over their values. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "formats/jfr/varint.h"

/* How a value is written. */
enum jfr_shape {
    SHAPE_LONG,
    SHAPE_INT,
    SHAPE_SHORT,
    SHAPE_CHAR,
    SHAPE_BYTE,
    SHAPE_BOOLEAN,
    SHAPE_FLOAT,
    SHAPE_DOUBLE,
    SHAPE_STRING,
    SHAPE_STRUCT,
    SHAPE_KEY,   /* Of a field only: a key in its type's pool. */
    SHAPE_ARRAY, /* Of a field only. */
};

enum jfr_string_kind { STRING_NULL, STRING_EMPTY, STRING_POOLED, STRING_UTF8, STRING_UTF16, STRING_LATIN1 };

#define JFR_UNIT_TICKS (-1)

struct jfr_field {
    struct slice name;
    uint64_t type_id;
    struct jfr_type *type;            /* NULL if the chunk does not declare it. */
    enum jfr_shape shape, item_shape; /* They differ for an array. */
    int64_t time_unit_ns; /* Of a time span or a timestamp: nanoseconds, or JFR_UNIT_TICKS. Else 0. */
    bool is_timestamp, is_unsigned, is_bytes;
};

/* One step of skipping a value: so many varints, so many bytes, then a field that needs a closer look. */
struct jfr_skip {
    uint32_t varints, bytes;
    const struct jfr_field *field;
};

struct jfr_type {
    uint64_t id;
    struct slice name; /* Format 1.0's are changed to today's. */
    uint32_t number;   /* Its position among the types. */
    enum jfr_shape shape;
    bool is_event;
    bool is_one_string;    /* A string, or a struct of nothing else, as a symbol is. */
    bool is_readable;      /* False if it holds itself, nests too deep, or holds an undeclared type. */
    uint8_t depth;         /* Of nested structs; 0 until it is known. */
    uint32_t only_varints; /* If a value is nothing but varints, how many. */
    struct jfr_field *fields;
    size_t field_count;
    struct jfr_skip *skips;
    size_t skip_count;
    const struct jfr_plan *plan; /* Made when it is first needed. */
};

enum jfr_producer { PRODUCER_JDK, PRODUCER_ASYNC_PROFILER, PRODUCER_DATADOG };

#define JFR_DIRECT_TYPE_IDS 512

struct jfr_metadata {
    struct arena arena;
    struct slice source;
    size_t depth; /* Of its elements. */
    struct jfr_type *types;
    size_t type_count;
    struct jfr_type *by_small_id[JFR_DIRECT_TYPE_IDS];
    struct map by_large_id;
    struct map by_name;           /* By its hash: the first type that has it. */
    struct jfr_type *string_type; /* Or NULL. */
    enum jfr_producer producer;
};
