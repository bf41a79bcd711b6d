/* exporters/file/records.h: a message as the bytes to write, each with the file that they belong in.
 * An export request's `format` is its enum file_format. Its body is a name, a NUL and the uncompressed bytes.
 * The name lies under the exporter's folder, and is empty for the formats that have one file. */
#pragma once

#include "pipeline/api/exporter.h"

/* In the order of the setting's choices. Stored, so never renumber. */
enum file_format { FILE_JSON, FILE_PROTO, FILE_PPROF, FILE_COLLAPSED, FILE_JFR };

/* These cannot say whose data they hold, so `path` is a folder of [@TENANT/]SERVICE/INSTANCE/FILE. */
static inline bool file_format_has_folders(enum file_format format) {
    return format >= FILE_PPROF;
}

/* With its start time, this names the file of a chunk that is still being recorded. */
#define GROWING_CHUNK_STEM "growing-"

const char *file_format_extension(enum file_format format); /* Of those with folders: ".jfr" */
bool records_encode(enum file_format format, const struct message *message, struct export_requests *exports,
                    struct error *err);
