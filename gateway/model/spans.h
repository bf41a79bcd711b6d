/* model/spans.h: the spans of one resource. Each keeps its OTLP bytes, so fields that we don't know survive;
 * formats/otlp/span.h reads and changes those.
 * Ownership: counted. The last release frees everything and ends every slice into it.
 * Threads: one thread writes while it holds the only reference. Once shared, any thread may read. */
#pragma once

#include "base/error.h"
#include "model/dictionary.h"

#include <stdatomic.h>

#define SPAN_FLAG_SAMPLED 0x001U
#define SPAN_FLAG_KNOWS_REMOTE 0x100U /* The next bit is valid. */
#define SPAN_FLAG_REMOTE_PARENT 0x200U

enum span_kind {
    SPAN_KIND_UNSPECIFIED,
    SPAN_KIND_INTERNAL,
    SPAN_KIND_SERVER,
    SPAN_KIND_CLIENT,
    SPAN_KIND_PRODUCER,
    SPAN_KIND_CONSUMER,
};

/* Only `bytes` and `scope` are ever written out. The rest says what the bytes hold. */
struct span {
    struct slice bytes;              /* The OTLP Span, with no tag or size before it. */
    uint8_t trace_id[TRACE_ID_SIZE]; /* IDs are all zeros when absent. */
    uint8_t span_id[SPAN_ID_SIZE];
    uint8_t parent_id[SPAN_ID_SIZE];
    int64_t start_ns, end_ns; /* Never negative. */
    uint32_t flags;
    uint32_t scope; /* A position in its list's scopes. */
    uint8_t kind;   /* An enum span_kind. */
    bool failed;    /* Its status is ERROR. */
};

static inline bool span_is_local_root(const struct span *span) {
    if (!id_number(span->parent_id)) return true;
    if (span->flags & SPAN_FLAG_KNOWS_REMOTE) return span->flags & SPAN_FLAG_REMOTE_PARENT;
    return span->kind == SPAN_KIND_SERVER || span->kind == SPAN_KIND_CONSUMER;
}

struct span_list {
    atomic_int references;
    struct arena arena;
    VECTOR(struct span) spans;
    /* Each is a ScopeSpans without its spans (scope, schema URL, unknown fields), encoded. No two are equal.
     */
    VECTOR(struct slice) scopes;
    struct index scope_index;
};

struct span_list *span_list_new(void); /* NULL when memory runs out. */
struct span_list *span_list_retain(struct span_list *list);
void span_list_release(struct span_list *list); /* Accepts NULL. */
bool span_list_is_shared(const struct span_list *list);
size_t span_list_bytes(const struct span_list *list); /* Of memory. */

/* Copies the span, its bytes and, if the list lacks it, the scope; `span->scope` is not read. Spans may come
 * in any order of scopes. False when memory runs out. */
bool span_list_add(struct span_list *list, const struct span *span, struct slice scope);
bool span_list_add_all(struct span_list *list, const struct span_list *from);

/* The two halves of span_list_add(), for many spans of one scope. The second does read `span->scope`. */
bool span_list_add_scope(struct span_list *list, struct slice scope, uint32_t *position);
bool span_list_add_in_scope(struct span_list *list, const struct span *span);

/* Optional: room for that many more spans and bytes of them, in one allocation each. */
bool span_list_reserve(struct span_list *list, size_t spans, size_t bytes);

/* Makes `*list` safe to change: if it is shared, swaps it for a copy. */
bool span_list_own(struct span_list **list, struct error *err);

static inline struct slice span_list_scope_of(const struct span_list *list, const struct span *span) {
    return list->scopes.items[span->scope];
}

/* Positions in a list. */
struct span_range {
    size_t first, count;
};
#define SPAN_RANGE_ALL ((struct span_range){0, SIZE_MAX})
