/* formats/jfr/weights/samples.h: what the passes over a chunk's samples share. */
#pragma once

#include "formats/jfr/events.h"

/* NULL unless the batch has samples of that kind. */
struct profile *sampled_profile(const struct event_reader *reader, enum profile_kind kind);

void mark_lower_bound(const struct event_reader *reader, enum profile_kind kind);

/* Zeroed arrays that are freed with the chunk. NULL when memory runs out. */
#define ARRAY_BY_THREAD(reader, type)                                                                        \
    ARENA_NEW(&(reader)->chunk->scratch, type, (reader)->batch->dictionary.threads.count)
#define ARRAY_BY_STACK(reader, type)                                                                         \
    ARENA_NEW(&(reader)->chunk->scratch, type, dictionary_stack_count(&(reader)->batch->dictionary))

#define SAMPLE_REMOVED (-1)
void remove_marked_samples(struct profile *profile); /* Those whose count is SAMPLE_REMOVED. */

/* The function that a stack ends in, as a string of the dictionary. */
uint32_t leaf_name_of(const struct dictionary *dictionary, uint32_t stack);

/* Whether a stack has a function with that name, which is a string of the dictionary. */
bool stack_has_name(const struct dictionary *dictionary, uint32_t stack, uint32_t name);

/* The profile's samples by thread, then by time. Freed with the chunk. NULL when memory runs out. */
struct sample **samples_by_thread(const struct event_reader *reader, const struct profile *profile);

/* The dictionary's thread that the event which was last read is about. */
uint32_t thread_of_event(struct event_reader *reader, const struct jfr_events_of *events);
