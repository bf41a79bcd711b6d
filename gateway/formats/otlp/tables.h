/* formats/otlp/tables.h: reads the dictionary of a profiles request into one batch after another. */
#pragma once

#include "formats/common/indexed.h"

struct otlp_tables {
    struct indexed_reading base; /* First, so that callbacks can get back here. */
    struct indexed_table mappings, locations, functions, links, attributes, stacks;
    struct buffer value;
};

void otlp_tables_index(struct otlp_tables *tables, struct slice dictionary);
void otlp_tables_free(struct otlp_tables *tables);

/* Each takes a position in the request's table, and gives an entry of the current batch. */
uint32_t otlp_tables_stack(struct otlp_tables *tables, uint64_t position);
uint32_t otlp_tables_link(struct otlp_tables *tables, uint64_t position);
void otlp_tables_labels(struct otlp_tables *tables, const struct wire_field *positions,
                        struct indexed_labels *labels);

/* Appends a checked message's fields. In the attributes of its field `number`, plain strings take the place
 * of positions in the string table. */
void otlp_tables_expand(struct otlp_tables *tables, struct slice message, uint32_t number,
                        struct buffer *out);
