/* formats/jfr/value.h: steps over values, and decodes strings. */
#pragma once

#include "base/buffer.h"
#include "formats/jfr/types.h"

#define JFR_DEEPEST_STRUCT 32

/* Works out `skips` and `is_readable` for every type. False when memory runs out. */
bool jfr_compile_skips(struct jfr_metadata *metadata);

/* Both fail the cursor on a type that is not readable. */
void jfr_skip_value(struct cursor *in, const struct jfr_type *type);
void jfr_skip_field(struct cursor *in, const struct jfr_field *field);

void jfr_skip_rare_string(struct cursor *in, uint8_t kind); /* The slow half of jfr_skip_string(). */

static ALWAYS_INLINE void jfr_skip_string(struct cursor *in) {
    uint8_t kind = cursor_u8(in);
    if (LIKELY(kind == STRING_UTF8)) {
        cursor_skip(in, jfr_small_varint(in));
    } else {
        struct cursor escaping = *in;
        jfr_skip_rare_string(&escaping, kind);
        *in = escaping;
    }
}

/* What follows a string's kind. The result is a slice of the input where that is UTF-8 or ASCII already, and
 * else lies in `arena`. It may be Java's modified UTF-8. A pooled string fails the cursor. */
struct slice jfr_decode_string(struct cursor *in, uint8_t kind, struct arena *arena);
