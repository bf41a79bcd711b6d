#include "base/hash.h"

#include "base/clock.h"

#include <sys/random.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_secret[2];

uint64_t random_number(void) {
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number) return number;
    /* Early in a boot, or in a sandbox that forbids the call. */
    int64_t now_ns = clock_monotonic_ns();
    return XXH3_64bits_withSeed(&now_ns, sizeof now_ns, (uintptr_t)&number);
}

__attribute__((constructor)) static void choose_secret(void) {
    hash_secret[0] = random_number();
    hash_secret[1] = random_number();
}

uint64_t hash_bytes(struct slice bytes) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, hash_secret[0]);
}

uint64_t hash_stable(struct slice bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

void hash_stable_128(struct slice bytes, uint64_t seed, uint8_t digest[16]) {
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits_withSeed(bytes.data, bytes.size, seed));
    memcpy(digest, canonical.digest, sizeof canonical.digest);
}
