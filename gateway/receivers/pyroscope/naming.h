/* receivers/pyroscope/naming.h: the names that a Pyroscope server gives to what its clients leave unnamed.
 * Relayed data leaves by the push API, where the server names nothing, so it must carry them already. */
#pragma once

#include "model/batch.h"

#define NAMING_MOST_CONFIG_BYTES (64 * KIB)

/* The __name__ of a pprof that came to /ingest: one for all its columns. `config` is the form's
 * sample_type_config, or empty. The name lies in `pprof` or `arena`, or is static. */
bool naming_family(struct slice pprof, struct slice config, struct arena *arena, struct slice *family,
                   struct error *err);

/* Both leave a failed allocation in the batch's dictionary. */

/* The functions of Python's and Ruby's clients are named "FILE NAME". */
void naming_add_script_files(struct batch *batch, struct slice spy);

/* Gives profiles that came as OTLP their family, and turns counts of CPU samples into time. */
void naming_apply_to_otlp(struct batch *batch);
