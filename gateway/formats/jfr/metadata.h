/* formats/jfr/metadata.h: reads a chunk's metadata, and finds types in it.
 * Metadata owns a copy of its bytes, so it outlives the chunk and serves all that declare the same. */
#pragma once

#include "base/error.h"
#include "formats/jfr/types.h"

/* `source` is the metadata event from its string count on. NULL on failure. */
struct jfr_metadata *jfr_metadata_parse(struct slice source, size_t max_depth, struct error *err);
void jfr_metadata_free(struct jfr_metadata *metadata); /* Accepts NULL. */

static inline struct jfr_type *jfr_type_by_id(const struct jfr_metadata *metadata, uint64_t id) {
    return LIKELY(id < JFR_DIRECT_TYPE_IDS) ? metadata->by_small_id[id]
                                            : map_get_pointer(&metadata->by_large_id, id);
}

/* Both give NULL if there is none. */
struct jfr_type *jfr_type_named(const struct jfr_metadata *metadata, struct slice name);
const struct jfr_field *jfr_field_named(const struct jfr_type *type, const char *name);
