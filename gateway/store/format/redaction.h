/* store/format/redaction.h: keeps a process's command line and environment out of the store, since they
 * often hold passwords and keys. Any thread. */
#pragma once

#include "base/buffer.h"
#include "model/resource.h"
#include "sqlite/database.h"

/* Pyroscope's labels have underscores in place of dots, and match too. */
bool label_starts_like(struct slice key, const char *prefix);

bool redaction_apply(struct resource *resource); /* Says whether it removed anything. */

/* Writes what otlp_resource_write() would, without the secret attributes. */
void redaction_write(struct buffer *out, const struct resource *resource);

/* Writes an encoded resource again, without the secret attributes. `out` stays empty if it has none. */
void redaction_rewrite(struct buffer *out, struct slice encoded);

/* Cleans a few of the sources that a store holds, from `*next_id` on, which becomes INT64_MAX after the last.
 * `*has_changed` is set if any had such attributes. */
bool redaction_clean_sources(struct database *database, int64_t *next_id, bool *has_changed,
                             struct error *err);
