/* What every unit test includes. Tests run in the project's root folder. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/error.h"

/* Fails with the error's text. */
#define assert_ok(call, err)                                                                                 \
    do {                                                                                                     \
        if (!(call)) fail_msg("%s: %s", #call, (err)->text);                                                 \
    } while (0)

void assert_text(struct slice actual, const char *expected);
void assert_contains(const char *text, const char *part);

/* tests/recordings/NAME.jfr.gz, unpacked. */
struct buffer load_recording(const char *name);

/* Seeded, so that a failure repeats. */
uint64_t next_random(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t bound);
