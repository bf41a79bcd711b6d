/* answers/diff/second_opinion.h: tests the suspects of a comparison against other samples of the same work.
 *
 * The wall samples of running threads are taken by another timer than the CPU samples. So a growth that was
 * chance in the one is seldom seen in the other. */
#pragma once

#include "answers/diff/changes.h"

bool changes_have_suspects(const struct changes *changes);

/* Drops each suspect for which `other` speaks against its growth. `costs` has the names of the changes. */
bool second_opinion_apply(struct changes *changes, const struct costs *costs, struct pairing *other,
                          struct error *err);
