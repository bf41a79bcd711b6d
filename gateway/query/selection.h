/* query/selection.h: which data a question is about. `selection_parameters` is the one declaration of that
 * vocabulary: it gives the commands their flags and their help, the viewer's API its URL parameters, and the
 * manual its table. To add a test, add a field and a row here, and apply it in query/sample_filter.c. */
#pragma once

#include "model/batch.h"
#include "model/resource.h"
#include "settings/parameters.h"

#define UNNAMED_SERVICE "unknown_service" /* The service of a resource that has no service.name. */
#define VERSION_ATTRIBUTE "service.version"
#define ENDPOINT_ATTRIBUTE "span.name" /* On samples, from `correlate`. */
#define SELECTION_MOST_ATTRIBUTES 60

struct extent {
    int64_t start_ns, end_ns; /* Both included. */
};
#define EXTENT_EMPTY ((struct extent){INT64_MAX, INT64_MIN})

static inline void extent_join(struct extent *extent, int64_t start_ns, int64_t end_ns) {
    *extent = (struct extent){MIN(extent->start_ns, start_ns), MAX(extent->end_ns, end_ns)};
}

static inline void extent_add(struct extent *extent, int64_t time_ns) {
    extent_join(extent, time_ns, time_ns);
}

enum time_origin {
    TIME_SINCE_1970,
    TIME_BEFORE_NOW,  /* It is written -15m. */
    TIME_AFTER_START, /* It is written +90s. */
    TIME_UNSIGNED,    /* It is written 15m, and means ago in a store and after the start in recordings. */
};

/* Once a selection is resolved, both of its bounds count from 1970. */
struct time_bound {
    int64_t ns;
    enum time_origin origin;
};

struct attribute_match {
    struct slice key, value; /* A value of another type is compared as value_append_text() writes it. */
};

struct name_patterns {
    VECTOR(struct slice) list; /* One with a `*` must match a whole name, and any other a part of it. */
    struct arena arena;
};

/* Data must pass every test that is set. Of the values of one test, any may match. Start from SELECTION_ALL.
 * The texts are borrowed. */
struct selection {
    struct slice tenant; /* It is no parameter, since credentials decide it. Senders may name none. */
    struct slice service;
    int64_t source; /* It is no parameter either. If it is not 0, it names one of the store's resources. */
    struct time_bound from, to; /* The range includes `from`, and not `to`. */

    /* A sample may have an attribute from its resource, its profile, itself or its thread. A request or a
     * curve is tested only by its resource, and only on the keys that some resource has. */
    VECTOR(struct attribute_match) attributes;

    /* A request is a local root span, and its name is its endpoint. */
    struct slice endpoint;
    int64_t slower_than_ns;                         /* A request took at least this long. */
    int64_t faster_than_ns;                         /* It took less than this, unless this is 0. */
    VECTOR(struct attribute_match) span_attributes; /* `cause` is one of these. */
    bool failed;

    /* The rest applies only to samples. */
    struct slice type_text;     /* The value of `type`, as it was written. */
    uint32_t kinds;             /* PROFILE_KIND_BIT()s. */
    VECTOR(struct slice) types; /* The names in `type` that are no kind's, and so must be sample types. */
    VECTOR(struct link) traces, spans; /* Of each link, only that one ID is set. */
    struct name_patterns threads, includes, excludes;
};

#define SELECTION_ALL ((struct selection){.from.ns = INT64_MIN, .to.ns = INT64_MAX})

/* All of one service's data, or all of the tenant's if `service` is empty. */
static inline struct selection selection_of_service(struct slice tenant, struct slice service) {
    return (struct selection){tenant, service, .from.ns = INT64_MIN, .to.ns = INT64_MAX};
}

/* A route of the viewer's API names the parameters that it takes by these. */
enum selection_topic {
    SELECTS_SERVICE = 1 << 0,
    SELECTS_TIME = 1 << 1,
    SELECTS_ATTRIBUTES = 1 << 2,
    SELECTS_REQUESTS = 1 << 3,
    SELECTS_TRACE = 1 << 4,
    SELECTS_SPAN = 1 << 5,
    SELECTS_TYPE = 1 << 6,
    SELECTS_THREADS = 1 << 7,
    SELECTS_FRAMES = 1 << 8,
};

extern const struct parameter selection_parameters[];

/* It parses KEY=VALUE. Its field is a whole struct selection. */
parameter_parser selection_parse_attribute;
parameter_parser selection_parse_time; /* Fills a struct time_bound. */

/* Makes `copy` borrow all of the selection but its attributes, which get `match` in place of any with its
 * key. Free only `copy->attributes`, whatever this returns. */
bool selection_narrow(struct selection *copy, const struct selection *selection, struct attribute_match match,
                      struct error *err);

/* `names` is a list with commas, as `type` takes it. */
bool selection_add_types(struct selection *selection, struct slice names, struct error *err);

void selection_free(struct selection *selection);

/* Call this once the parameters are read. It resolves the times that count from now, and gives false if the
 * range is known to end before it begins. */
bool selection_resolve(struct selection *selection, enum time_origin unsigned_origin, int64_t now_ns);

/* A dataset calls this with the start of its data, which resolves the other times. */
void selection_resolve_start(struct selection *selection, int64_t start_ns);

static inline bool selection_has_time(const struct selection *selection, int64_t time_ns) {
    return time_ns >= selection->from.ns && time_ns < selection->to.ns;
}

/* `end_ns` is included. */
static inline bool selection_overlaps(const struct selection *selection, int64_t start_ns, int64_t end_ns) {
    return start_ns < selection->to.ns && end_ns >= selection->from.ns;
}

static inline int64_t selection_clamp(const struct selection *selection, int64_t time_ns) {
    return MIN(MAX(time_ns, selection->from.ns), selection->to.ns);
}

static inline bool selection_has_duration(const struct selection *selection, int64_t duration_ns) {
    return duration_ns >= selection->slower_than_ns &&
           (!selection->faster_than_ns || duration_ns < selection->faster_than_ns);
}

static inline bool selection_tests_durations(const struct selection *selection) {
    return selection->slower_than_ns || selection->faster_than_ns;
}

/* A sample's own attributes can tell its endpoint, but none of these. */
static inline bool selection_needs_spans(const struct selection *selection) {
    return selection_tests_durations(selection) || selection->span_attributes.count || selection->failed;
}

static inline bool selection_tests_requests(const struct selection *selection) {
    return selection->endpoint.size || selection_needs_spans(selection);
}

static inline bool selection_tests_ids(const struct selection *selection) {
    return selection->traces.count || selection->spans.count;
}

/* A profile that another one makes redundant is wanted only if its sample type is named. */
bool selection_has_type(const struct selection *selection, const struct dictionary *dictionary,
                        struct profile_type type, bool is_redundant);

/* The PROFILE_KIND_BIT()s of all that `type` names, by kind or by sample type. */
uint32_t selection_named_kinds(const struct selection *selection);

static inline uint32_t selection_kinds(const struct selection *selection) {
    return selection->type_text.size ? selection_named_kinds(selection) : PROFILE_KINDS_ALL;
}

/* Takes the first of the PROFILE_KIND_BIT()s, with all the others that `type` calls the same. It gives
 * PROFILE_KIND_COUNT if none is left. */
enum profile_kind take_next_type(uint32_t *kinds);

bool selection_has_thread(const struct selection *selection, struct slice name, const struct thread *thread);

/* Applies `include` and `exclude`. They need the frames' names, which only a whole batch has. */
bool selection_filter_stacks(const struct selection *selection, struct batch *batch, struct error *err);

/* Both accept a NULL resource. */
struct slice service_of(const struct resource *resource);
bool selection_has_service(const struct selection *selection, const struct resource *resource);
