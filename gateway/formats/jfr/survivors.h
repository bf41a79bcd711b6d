/* formats/jfr/survivors.h: carries live objects over from one of the profiler's runs to the next.
 *
 * async-profiler lists only the objects of the run that has just ended. Where a site's objects of all ages
 * have survived that run, and its objects survived the run before too, the earlier ones are taken to be
 * still alive. So a leak's level goes on growing, and a cache's does not. */
#pragma once

#include "model/batch.h"

#define SURVIVORS_MOST_OBJECTS 16384 /* Past it the oldest are left out, and the level is a lower bound. */

struct survivors;

/* Takes one JVM's batches in order. Adds the earlier objects to a batch that has a listing, and creates
 * `*survivors` if needed. Failed allocations set the batch's flag. */
void survivors_carry(struct survivors **survivors, struct batch *batch);
size_t survivors_bytes(const struct survivors *survivors); /* Both accept NULL. */
void survivors_free(struct survivors *survivors);

/* `list` with ATTRIBUTE_OBJECT_AGE. */
uint32_t survivors_with_age(struct dictionary *dictionary, uint32_t list, int64_t age_ns);
int64_t survivors_age_ns(const struct dictionary *dictionary, uint32_t list); /* -1 if it has none. */
