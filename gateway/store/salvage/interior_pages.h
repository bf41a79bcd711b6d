/* store/salvage/interior_pages.h: rebuilds a damaged interior page of an SQLite table, without which all the
 * rows beneath it would be lost. A file with auto-vacuum has a pointer map, which names
 * each page's parent. */
#pragma once

#include "base/vector.h"

/* Set `fd`, zero the rest, and free `links` afterwards. */
struct interior_pages {
    int fd;
    /* They are sorted. Each has a parent's page number in its upper half, and its child's in the lower. */
    VECTOR(uint64_t) links;
};

bool interior_pages_load(struct interior_pages *pages); /* Gives false when memory runs out. */

/* Replaces the bytes of that page, numbered from 1, if they do not lead to all of its children. */
void interior_pages_repair(const struct interior_pages *pages, uint32_t number, uint8_t *page);
