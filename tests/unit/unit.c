#include "unit.h"

#include "base/compression.h"
#include "base/file.h"

#include <stdio.h>

void assert_text(struct slice actual, const char *expected) {
    if (!slice_is(actual, expected)) fail_msg("got \"%.*s\", expected \"%s\"", SLICE_ARGS(actual), expected);
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("\"%s\" does not contain \"%s\"", text, part);
}

struct buffer load_recording(const char *name) {
    char path[256];
    snprintf(path, sizeof path, TESTS_FOLDER "/recordings/%s.jfr.gz", name);
    struct buffer packed = {0}, plain = {0};
    struct error err;
    assert_ok(file_read(path, GIB, &packed, &err), &err);
    assert_ok(compression_unpack(COMPRESSION_GZIP, buffer_slice(&packed), GIB, &plain, &err), &err);
    buffer_free(&packed);
    return plain;
}

uint64_t next_random(uint64_t *state) {
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t bound) {
    return next_random(state) % bound;
}
