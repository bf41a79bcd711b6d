#include "base/hash.h"

#include "base/clock.h"

#include <sys/random.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_secret[2], hash_stride;
static uint8_t bytes_secret[XXH3_SECRET_DEFAULT_SIZE];

uint64_t random_number(void) {
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number) return number;
    /* Early in a boot, or in a sandbox that forbids the call. */
    int64_t now_ns = clock_monotonic_ns();
    return XXH3_64bits_withSeed(&now_ns, sizeof now_ns, (uintptr_t)&number);
}

/* Multiples of a fraction spread evenly if the terms of its continued fraction are small, as the golden
 * ratio's are. These terms are 1 or 2, by chance. */
static uint64_t choose_stride(void) {
    uint64_t terms = random_number(), numerator = 1, denominator = 2;
    for (int i = 0; i < 44; i++, terms >>= 1) {
        uint64_t next = (1 + (terms & 1)) * denominator + numerator;
        numerator = denominator;
        denominator = next;
    }
    return (uint64_t)(((unsigned __int128)numerator << 64) / denominator) | 1;
}

__attribute__((constructor)) static void choose_secret(void) {
    hash_stride = choose_stride();
    hash_secret[0] = random_number();
    hash_secret[1] = random_number();
    XXH3_generateSecret_fromSeed(bytes_secret, random_number());
}

uint64_t hash_bytes(struct slice bytes) {
    return XXH3_64bits_withSecret(bytes.data, bytes.size, bytes_secret, sizeof bytes_secret);
}

uint64_t hash_stable(struct slice bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
