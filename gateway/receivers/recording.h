/* receivers/recording.h: how the receivers that take JFR read it. */
#pragma once

#include "formats/jfr/jfr.h"
#include "pipeline/receiver.h"

struct recording_settings {
    struct setting_strings profile_types;
    struct setting_list events;
    bool raw_names, native_leaks;
    int64_t native_leak_floor, max_chunks, max_stack_depth, max_pool_entries, max_metadata_depth;
    struct jfr_options options; /* Made from the above. */
};

extern const struct setting_group recording_group;

/* Emits the chunks of an unpacked recording. `damage` is NULL, or the failure that cut its unpacking short:
 * then the chunks before it are still emitted, and the error names both. */
bool recording_emit(const struct recording_settings *settings, const struct jfr_options *options,
                    struct intake *intake, struct resource *resource, struct slice bytes,
                    const struct error *damage, struct error *err);

/* A new resource from a query of attributes, with a service.name. NULL after an error. */
struct resource *recording_resource(struct slice query, struct error *err);
