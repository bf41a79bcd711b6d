/* receivers/recording.h: how the receivers that take JFR read it. */
#pragma once

#include "formats/jfr/jfr.h"
#include "pipeline/api/receiver.h"

struct recording_settings {
    struct setting_strings profile_types;
    struct setting_list events;
    bool raw_names, native_leaks, keep_secrets;
    int64_t native_leak_floor, max_chunks, max_stack_depth, max_pool_entries, max_metadata_depth;
    struct jfr_options options; /* Made from the above. */
};

extern const struct setting_group recording_group;

/* An unpacked recording, and where it came from. */
struct received_recording {
    struct slice bytes;         /* In the request's own memory, since its secrets are overwritten there. */
    const struct error *damage; /* NULL, or the failure that cut its unpacking short. */
    const struct ingest_request
        *journaled;             /* Its request; NULL if the source holds the data, and so no journal does. */
    struct slice before, after; /* What surrounds it in the unpacked body, if that is a form. */
};

/* Emits the recording's chunks, without their secrets. After damage, the chunks before it are still emitted,
 * and the error names both. `options->first_chunk` must lie in the request's own memory too. */
bool recording_emit(const struct recording_settings *settings, const struct jfr_options *options,
                    struct parse_context *parsing, struct resource *resource,
                    const struct received_recording *recording, struct error *err);

/* A new resource from a query of attributes, with a service.name. NULL after an error. */
struct resource *recording_resource(struct slice query, struct error *err);
