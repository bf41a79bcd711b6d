/* formats/jfr/redact.h: overwrites the text in a recording that may be secret, such as its JVM's environment,
 * properties and arguments. Each such string becomes as many asterisks, so every size and offset stays and
 * the recording is still valid JFR. A second pass changes nothing. */
#pragma once

#include "base/buffer.h"
#include "formats/jfr/jfr.h"

struct jfr_redaction {
    bool is_changed;
    bool has_unreadable; /* Bytes that are in no chunk which opens. They stay, and may hold anything. */
};

/* Writes into `recording`, which is uncompressed. A field that `options` names as an attribute of an event
 * stays. Fails only when memory runs out. */
bool jfr_redact(struct jfr_reader *reader, const struct jfr_options *options, uint8_t *recording, size_t size,
                struct jfr_redaction *result, struct error *err);

/* Appends all of a recording but its unreadable bytes. */
void jfr_append_readable(struct jfr_reader *reader, struct slice recording, struct buffer *out);
