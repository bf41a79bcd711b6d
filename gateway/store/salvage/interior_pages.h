/* store/salvage/interior_pages.h: rebuilds a damaged interior page of an SQLite table, without which all the
 * rows beneath it would be lost. A file with auto-vacuum has a pointer map, which names
 * each page's parent. */
#pragma once

#include "base/vector.h"

/* Set `fd`, and zero the rest. */
struct interior_pages {
    int fd;
    VECTOR(uint64_t)
    links; /* Sorted: a parent's page number in the upper half, and its child's in the lower. */
};

bool interior_pages_load(struct interior_pages *pages); /* False when memory runs out. */
void interior_pages_free(struct interior_pages *pages);

/* Replaces the bytes of that page, numbered from 1, if they do not lead to all of its children. */
void interior_pages_repair(const struct interior_pages *pages, uint32_t number, uint8_t *page);
