/* query/sample_filter.h: decides which samples a selection has.
 *
 * Each test is a bit. A dataset gathers the bits that a profile's resource and type pass, and the filter adds
 * those of each sample's attribute list, thread and link. A sample with all the bits is then cut to the
 * selection's times. Each entry of a chunk's tables is tested once, so a sample costs three look-ups. */
#pragma once

#include "formats/common/groups.h"
#include "query/matcher.h"
#include "query/subtrees.h"

struct sample_filter {
    const struct selection *selection;
    struct matcher matcher;
    uint64_t all; /* The matcher's bits, and those of the other tests. */
    struct subtrees subtrees;
    struct map requests;   /* The span IDs of those that the selection's endpoint and durations chose. */
    int64_t request_count; /* How many of them start within its times. */
    /* A sample must belong to one of `requests`. Otherwise, belonging to one stands in for its `span.name`.
     */
    bool needs_request;
    bool tests_threads;

    /* These are of the current chunk, and the bits go by the entries of its dictionary. */
    const struct dictionary *dictionary;
    const uint32_t *outer_links;
    VECTOR(uint64_t) list_bits, thread_bits, link_bits;
    VECTOR(struct sample) passed;
};

/* Free it whatever this returns. */
bool sample_filter_init(struct sample_filter *filter, struct dataset *dataset,
                        const struct selection *selection, struct error *err);
void sample_filter_free(struct sample_filter *filter);

/* Says whether any sample of the resource, which may be NULL, can pass. Sets the bits that they all have. */
bool sample_filter_has_resource(const struct sample_filter *filter, const struct resource *resource,
                                uint64_t *bits);

/* Which of a chunk's tables it must see, as enum merge_keep, for a profile that has `bits`. */
unsigned sample_filter_needs(const struct sample_filter *filter, uint64_t bits);

/* `outer_links` is as query/span_labels.h gives it, and is read only if `all` is set. Both must last until
 * the next call. It gives false when memory runs out. */
bool sample_filter_enter_chunk(struct sample_filter *filter, const struct dictionary *dictionary,
                               const uint32_t *outer_links);

/* Leaves the rows that pass, which last until the next call. Times are tested only if `window` is given.
 * That is the profile's, which stands for the time of a sample that has none.
 * False when memory runs out. */
bool sample_filter_apply(struct sample_filter *filter, uint64_t bits, const struct extent *window,
                         struct sample_rows *rows);
