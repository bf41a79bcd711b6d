/* store/write/writer.h: adds to the embedded store, and keeps it within its limits.
 * One thread at a time for each writer. Several may share a file, as two do during a reload.
 * Errors: ERROR_INPUT and ERROR_TOO_LARGE are for good; after any other, a later try may work. */
#pragma once

#include "base/error.h"
#include "store/store.h"

struct store_writer;

/* Makes the file and its folder. Whenever the file turns out damaged, it is set aside and logged under
 * `source`, and what can be read of it goes into a new one. Both texts must outlast the writer. NULL on
 * failure. */
struct store_writer *store_writer_open(const char *path, struct store_retention retention, const char *source,
                                       struct error *err);
void store_writer_close(struct store_writer *writer); /* Accepts NULL. */

const struct store_figures *store_writer_figures(const struct store_writer *writer);

/* Makes room for an encoded block (store/format/block.h) and commits it, unless the same data is there
 * already. */
bool store_writer_add(struct store_writer *writer, struct slice tenant, struct slice encoded, int64_t now_ns,
                      struct error *err);

/* Makes all that was added outlast a power cut. */
bool store_writer_sync(struct store_writer *writer, struct error *err);

/* Does one short step of salvaging, rolling up, deleting what is past the limits, or giving the space back.
 * It is cheap when there is nothing to do. `is_behind` says whether there is more. */
bool store_writer_maintain(struct store_writer *writer, int64_t now_ns, bool *is_behind, struct error *err);
