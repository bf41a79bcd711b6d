/* processors/correlate/profiles.h: takes in a JVM's chunks. Their profiles wait only while labels or local
 * root spans may still come, and then leave with what those said. */
#pragma once

#include "processors/correlate/state.h"

struct waiting_profile {
    TAILQ_ENTRY(waiting_profile) in_jvm;
    struct message message;
    int64_t arrived_ns;
    size_t bytes, rows;
    int64_t labels_from_ns; /* The earliest start among its own activations. */
    size_t own_activations; /* The rest came from later chunks. */
    uint32_t recording;
    bool awaits_labels;
    VECTOR(struct span_samples *)
    link_samples;       /* For each link: the entry that will know its request, counted, or NULL. */
    size_t known_links; /* None before this is still awaited. */
};

/* Takes the message. */
void profiles_add(const struct jvm_context *context, struct message *message);

/* Sends those that wait for nothing more, and those that arrived by `due_until_ns`. Gives the number of the
 * latter. */
size_t profiles_emit(const struct jvm_context *context, int64_t due_until_ns);

void profiles_discard(struct correlator *correlator, struct jvm_state *jvm);

/* Completes the links of a profile, and adds its endpoints. On failure it is still whole. */
void profile_complete_links(const struct jvm_context *context, struct waiting_profile *profile);
