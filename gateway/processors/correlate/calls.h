/* processors/correlate/calls.h: stacks cut down to the methods that may become spans, shared in one tree.
 * A call stands for the whole path to it, so equal paths are equal pointers, in whichever chunk they were
 * seen. NULL is the empty path. Ownership: counted; a call keeps its caller. */
#pragma once

#include "model/dictionary.h"
#include "processors/correlate/class_filter.h"

#define CALL_MOST_DEPTH 256 /* Deeper methods are left out. */

struct call {
    struct call *caller;
    uint64_t key;
    uint64_t name_hash; /* The same in every process. */
    uint32_t references;
    int32_t site;   /* The caller's line: it tells two calls of one method apart. */
    uint16_t depth; /* From 1. */
    uint16_t class_size, name_size;
    uint8_t name[]; /* pkg.Class.method */
};

/* Zero it, and set the filter's settings. */
struct call_tree {
    struct class_filter filter;
    struct map calls;
    size_t call_bytes;
};

size_t call_tree_bytes(const struct call_tree *tree);
void call_tree_free(struct call_tree *tree); /* After the last release. */

static inline struct call *call_retain(struct call *call) {
    if (call) call->references++;
    return call;
}

void call_release(struct call_tree *tree, struct call *call);

static inline size_t call_depth(const struct call *call) {
    return call ? call->depth : 0;
}

struct call *call_common(struct call *a, struct call *b);

static inline struct slice call_name(const struct call *call) {
    return slice_from(call->name, call->name_size);
}

static inline struct slice call_method(const struct call *call) {
    return slice_skip(call_name(call), (size_t)call->class_size + 1);
}

struct slice call_simple_class(const struct call *call);             /* Without its package. */
void call_append_label(struct buffer *out, const struct call *call); /* Class#method */

/* What one of a chunk's stacks says. Its calls are borrowed from the reader. */
struct path {
    struct call *call;
    /* The outermost wait and the outermost library work beneath `call`, and their methods. Or NULL. */
    const struct activity *wait, *work;
    struct call *wait_entry, *work_entry;
    uint32_t base;       /* The function at its root, or 0 if the stack could not be walked that far. */
    bool leaf_waits;     /* Its innermost Java method is one that blocks. */
    bool enters_monitor; /* The JVM's own frames show it. */
    bool is_timed;       /* That wait can time out. */
    bool on_event_loop;
    bool is_read;
};

/* Reads each stack of one dictionary once. The dictionary must not grow meanwhile. */
struct path_reader {
    struct call_tree *tree;
    const struct dictionary *dictionary;
    struct path *paths;
    struct method_verdict *methods;
};

bool path_reader_init(struct path_reader *reader, struct call_tree *tree,
                      const struct dictionary *dictionary);
void path_reader_free(struct path_reader *reader); /* Also after a failed init. */

/* When memory runs out, the stack counts as not walked. */
const struct path *path_read(struct path_reader *reader, uint32_t stack);
