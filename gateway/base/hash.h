/* base/hash.h: hashes. Those for tables are seeded at each start, so that no input can be made to collide. */
#pragma once

#include "base/slice.h"

extern uint64_t hash_secret[2];

/* For keys that mostly count up: the top bits of `key * hash_stride` spread those evenly, with next to no
 * collisions. */
extern uint64_t hash_stride;

uint64_t hash_bytes(struct slice bytes);

/* Two numbers into one. Feed the result back in to hash more. */
static inline uint64_t hash_pair(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)(a ^ hash_secret[0]) * (b ^ hash_secret[1]);
    /* One multiplication leaves runs of similar keys in clusters for some seeds. */
    product = (unsigned __int128)((uint64_t)product ^ (uint64_t)(product >> 64)) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The same in every process and release: for IDs, and for whatever is stored or sent. */
uint64_t hash_stable(struct slice bytes, uint64_t seed);

/* From the system's generator. */
uint64_t random_number(void);
