/* model/dictionary.h: the tables that samples index, close to OTLP's own.
 *
 * Entry 0 of each table is empty and means "not set". Adding an entry that is there gives its old index, so
 * equal indices mean equal things. Read the tables directly, but never change an entry: add another.
 * Unused entries do no harm, since writers leave them out. Adding may move a table, but never a string's
 * bytes.
 *
 * A dictionary keeps its error: when memory runs out, an add gives 0 and sets `failed`. Check once, at the
 * end. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/index.h"
#include "base/vector.h"
#include "model/value.h"

#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8
#define DICTIONARY_MOST_LIST_ATTRIBUTES 256
#define DICTIONARY_NAME_PADDING ((size_t)32)

/* Frames that stand for something missing. */
#define FRAME_NAME_UNKNOWN "[unknown]"
#define FRAME_NAME_NO_STACK "[no stack]"
#define FRAME_NAME_TRUNCATED "[truncated]"

enum frame_kind {
    FRAME_UNKNOWN,
    FRAME_JAVA, /* Java, with no word on how it ran. */
    FRAME_INTERPRETED,
    FRAME_C1,
    FRAME_COMPILED,
    FRAME_INLINED,
    FRAME_JAVA_NATIVE, /* A Java method that is declared `native`. */
    FRAME_NATIVE,
    FRAME_CPP,
    FRAME_KERNEL,
    FRAME_KIND_COUNT,
};

static inline bool frame_kind_is_java(enum frame_kind kind) {
    return kind >= FRAME_JAVA && kind <= FRAME_JAVA_NATIVE;
}

const char *frame_kind_name(enum frame_kind kind); /* "interpreted", "kernel"... */

/* These six structs have no padding, since they are hashed and compared as bytes. */

struct function {
    uint32_t name;        /* A string. For Java, `java.lang.Thread.run`. */
    uint32_t class_size;  /* For Java, the bytes of the name before the method's dot. Else 0. */
    uint32_t system_name; /* A string: the mangled name, if that differs. */
    uint32_t file;        /* A string. */
    int32_t start_line;
};

struct mapping {
    uint64_t start, limit, file_offset;
    uint32_t file;       /* A string. */
    uint32_t attributes; /* An attribute list. Build IDs are here. */
};

struct location {
    uint64_t address;
    uint32_t function; /* 0 for an address that has no symbol yet. */
    uint32_t mapping;
    uint32_t attributes; /* An attribute list: whatever an OTLP sender put here, and `kind` does not say. */
    int32_t line;        /* 0 if unknown. */
    uint32_t kind;       /* An enum frame_kind. */
    uint32_t continues;  /* 1 if inlined into the next frame: OTLP and pprof make one location of the two. */
};

struct thread {
    int64_t java_id, os_id; /* 0 if unknown. */
    uint32_t name;          /* A string. */
    uint32_t is_virtual;
};

/* IDs are in wire order, and all zeros when unknown. Some agents give a span ID and no trace ID. */
struct link {
    uint8_t trace_id[TRACE_ID_SIZE];
    uint8_t span_id[SPAN_ID_SIZE];
    uint8_t root_id[SPAN_ID_SIZE]; /* The span's local root. */
    uint8_t unsampled;             /* 1 if the label says that the span will never be exported. */
};

struct run {
    uint32_t first, count;
};

struct attribute {
    uint32_t key, unit; /* Strings. */
    uint32_t string;    /* For VALUE_STRING, the value as a string. */
    struct value value;
};

/* Borrowed until the next add. */
struct indices {
    const uint32_t *items;
    size_t count;
};

struct run_table {
    VECTOR(struct run) runs;
    VECTOR(uint32_t) members;
    struct index index;
};

struct firsts {
    VECTOR(uint32_t) list;
};

struct dictionary {
    struct arena arena;
    VECTOR(struct slice) strings; /* Valid UTF-8. */
    VECTOR(struct function) functions;
    VECTOR(struct mapping) mappings;
    VECTOR(struct location) locations;
    VECTOR(struct thread) threads;
    VECTOR(struct link) links;
    VECTOR(struct attribute) attributes;
    struct run_table stacks, attribute_lists;
    struct index string_index, function_index, mapping_index, location_index, thread_index, link_index,
        attribute_index;
    /* Most names have one function, and most functions one location. Those need no hashing. */
    struct firsts first_function_by_name, first_location_by_function;
    bool has_inlined_chains; /* Some location `continues`. */
    bool failed;
};

bool dictionary_init(struct dictionary *dictionary); /* False when memory runs out; free it either way. */
void dictionary_free(struct dictionary *dictionary);
size_t dictionary_bytes(const struct dictionary *dictionary); /* Of memory. */

/* Makes room at once, which is much cheaper than growing. */
void dictionary_expect(struct dictionary *dictionary, size_t functions, size_t stacks, size_t frames);

uint32_t dictionary_add_string(struct dictionary *dictionary,
                               struct slice text); /* Copies; repairs bad UTF-8. */
uint32_t dictionary_add_valid_string(struct dictionary *dictionary,
                                     struct slice text); /* Not empty; as from another dictionary. */
uint32_t dictionary_add_function(struct dictionary *dictionary, const struct function *function);
uint32_t dictionary_add_mapping(struct dictionary *dictionary, const struct mapping *mapping);
uint32_t dictionary_add_location(struct dictionary *dictionary, const struct location *location);
uint32_t dictionary_add_thread(struct dictionary *dictionary, const struct thread *thread);
uint32_t dictionary_add_link(struct dictionary *dictionary, const struct link *link);
uint32_t dictionary_add_attribute(struct dictionary *dictionary, struct slice key, struct value value,
                                  struct slice unit);

/* Starts to fetch what adding the link will read, which in a large dictionary is far away. */
void dictionary_prefetch_link(const struct dictionary *dictionary, const struct link *link);

/* Two short cuts for readers that add thousands. The first gives the function `class_name.method`, or 0 if
 * it needs the long way. Both parts are valid UTF-8. The class is followed by DICTIONARY_NAME_PADDING bytes
 * that may be read, and the method lies at the start of so many. */
uint32_t dictionary_add_method(struct dictionary *dictionary, struct slice class_name, struct slice method);
uint32_t dictionary_add_line(struct dictionary *dictionary, uint32_t function, uint32_t mapping, int32_t line,
                             enum frame_kind kind);

/* Room among the stacks' own locations. Once it is filled, adding any part of it as a stack copies nothing.
 * NULL when memory runs out. */
static inline uint32_t *dictionary_append_frames(struct dictionary *dictionary, size_t count) {
    struct run_table *stacks = &dictionary->stacks;
    if (count > UINT32_MAX - stacks->members.count || !VECTOR_RESERVE(&stacks->members, count)) return NULL;
    stacks->members.count += count;
    return stacks->members.items + stacks->members.count - count;
}

/* Locations, leaf first. They may be part of another stack of this dictionary. */
uint32_t dictionary_add_stack(struct dictionary *dictionary, const uint32_t *locations, size_t depth);

/* A location from a frame's whole name. For the Java kinds, the class ends at the last dot. */
uint32_t dictionary_add_frame(struct dictionary *dictionary, struct slice name, int32_t line,
                              enum frame_kind kind);

/* An attribute list has one attribute a key: of two, the later wins. Past DICTIONARY_MOST_LIST_ATTRIBUTES
 * keys, the rest are left out. */
uint32_t dictionary_add_attribute_list(struct dictionary *dictionary, const uint32_t *attributes,
                                       size_t count);
uint32_t dictionary_list_with(struct dictionary *dictionary, uint32_t list, uint32_t attribute);
const struct value *dictionary_list_get(const struct dictionary *dictionary, uint32_t list,
                                        struct slice key); /* Or NULL. */

/* The slow half of dictionary_join_lists(). */
uint32_t dictionary_join_full_lists(struct dictionary *dictionary, uint32_t list, uint32_t overriding_list);

static inline uint32_t dictionary_join_lists(struct dictionary *dictionary, uint32_t list,
                                             uint32_t overriding_list) {
    return list && overriding_list ? dictionary_join_full_lists(dictionary, list, overriding_list)
                                   : list | overriding_list;
}

uint32_t dictionary_find_string(const struct dictionary *dictionary, struct slice text); /* 0 if absent. */

static inline struct slice dictionary_string(const struct dictionary *dictionary, uint32_t string) {
    return dictionary->strings.items[string];
}

static inline struct indices run_table_get(const struct run_table *table, uint32_t index) {
    struct run run = table->runs.items[index];
    return (struct indices){table->members.items + run.first, run.count};
}

/* Its locations, leaf first. */
static inline struct indices dictionary_stack(const struct dictionary *dictionary, uint32_t stack) {
    return run_table_get(&dictionary->stacks, stack);
}

static inline size_t dictionary_stack_count(const struct dictionary *dictionary) {
    return dictionary->stacks.runs.count;
}

static inline struct indices dictionary_attribute_list(const struct dictionary *dictionary, uint32_t list) {
    return run_table_get(&dictionary->attribute_lists, list);
}

static inline const struct function *dictionary_function_at(const struct dictionary *dictionary,
                                                            uint32_t location) {
    return &dictionary->functions.items[dictionary->locations.items[location].function];
}

/* Empty for a location with no function. */
static inline struct slice dictionary_name_at(const struct dictionary *dictionary, uint32_t location) {
    return dictionary_string(dictionary, dictionary_function_at(dictionary, location)->name);
}

/* For people: the name, else `libfoo.so+0x1a2b`, else `[unknown]`. */
void dictionary_append_frame_name(const struct dictionary *dictionary, uint32_t location, struct buffer *out);

static inline uint64_t id_number(const uint8_t id[SPAN_ID_SIZE]) {
    uint64_t number;
    memcpy(&number, id, sizeof number);
    return number;
}

/* The label's local root, if it names one. */
static inline uint64_t link_root_or_span_id(const struct link *link) {
    return id_number(link->root_id) ? id_number(link->root_id) : id_number(link->span_id);
}

static inline bool id_is_zero(const uint8_t *id, size_t size) {
    static const uint8_t zeros[TRACE_ID_SIZE];
    return memcmp(id, zeros, size) == 0;
}

bool id_parse(struct slice text, uint8_t *id, size_t size, struct error *err); /* From a user. */
