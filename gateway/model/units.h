/* model/units.h: brings other senders' profiles to the units that ours have, nanoseconds and bytes, so that
 * they are found by their kind and add up with ours. */
#pragma once

#include "model/batch.h"

/* If the string `*unit` is a unit of time or size, in pprof's or UCUM's spelling, replaces it by nanoseconds
 * or bytes. Gives the factor for its values, which is 1 for any other unit. */
int64_t unit_make_base(struct dictionary *dictionary, uint32_t *unit);

/* Converts the profile's values and period, and sets its kind if that makes it a known one. */
void profile_use_base_units(struct dictionary *dictionary, struct profile *profile);

/* Whether profile_use_base_units() would leave each profile as it is. */
bool batch_has_base_units(const struct batch *batch);
