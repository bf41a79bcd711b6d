/* store/format/entries.h: a dictionary's entries as bytes that stand alone, and back. format.h has the
 * layouts. Readers fail their cursor on bad bytes. */
#pragma once

#include "model/batch.h"
#include "store/format/columns.h"

/* An attribute is its key and its unit as texts, and then its value. */
void entry_put_attribute(struct buffer *out, const struct dictionary *dictionary, uint32_t attribute);

/* An attribute list is their count, and then the attributes. */
void entry_put_list(struct buffer *out, const struct dictionary *dictionary, uint32_t list);
uint32_t entry_import_list(struct cursor *in, struct dictionary *dictionary);

void entry_put_function(struct buffer *out, const struct dictionary *dictionary, uint32_t function);
uint32_t entry_import_function(struct cursor *in, struct dictionary *dictionary);

/* All of a frame but its function, which comes before. */
void entry_put_frame(struct buffer *out, const struct dictionary *dictionary, uint32_t location);
uint32_t entry_import_frame(struct cursor *in, struct dictionary *dictionary, uint32_t function);

void entry_put_type(struct buffer *out, const struct dictionary *dictionary, const struct profile *profile);
struct profile_type entry_import_type(struct cursor *in, struct dictionary *dictionary, bool *is_redundant);
