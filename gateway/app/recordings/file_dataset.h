/* app/recordings/file_dataset.h: files of samples, and perhaps one of spans, as a dataset (query/dataset.h).
 *
 * Recordings have no index and may come through a pipe, so read_profile() can be called only once. It streams
 * each chunk through the loader, through correlation if there are spans, and into a collection. It also
 * resolves the times that count from the start, in `collection.selection`. Before that call, the dataset has
 * the file's spans. After it, the dataset has their inferred spans too. Main thread only. */
#pragma once

#include "app/recordings/contents.h"
#include "app/recordings/offline_correlation.h"

/* Zero it, let file_dataset_parameters fill the second group, and set the inputs. */
struct file_dataset {
    struct dataset dataset;

    char **inputs;
    size_t input_count;
    struct jfr_event_choice event;
    struct parameter_strings event_fields, perf_map_paths;
    const char *label_snapshot_path, *spans_path;
    struct resource *resource; /* It is NULL without --resource. */
    int64_t leak_floor;
    bool raw_names;
    /* With a sink, read_profile() gives an empty batch, and also reads what only findings need. */
    struct batch_sink sink;

    struct jfr_event_choice monitor_owners;
    struct loader loader;
    struct otlp_traces traces;
    struct offline_correlation correlation;
    struct collection collection;
    struct contents contents; /* It is gathered only until something is selected. */
    size_t input;             /* The one that is being read. */
    bool has_seen_jfr;
    bool has_seen_event; /* A chunk had the event, and its fields were right. */
    bool is_event_wrong; /* The last error was the user's. */
};

extern const struct parameter file_dataset_parameters[];

/* Gives what is wrong with the combination of flags, or NULL. */
const char *file_dataset_check(const struct file_dataset *files, const struct selection *selection);

/* Reads all files but the inputs. Damage is said on stderr, and counted in the dataset. */
bool file_dataset_open(struct file_dataset *files, struct error *err);
void file_dataset_free(struct file_dataset *files);
