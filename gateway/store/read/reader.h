/* store/read/reader.h: the embedded store as a dataset, and the lists that only it can give.
 * store/store.h has the overview, and the rules of query/dataset.h hold here too.
 *
 * Threads: one at a time for each reader. Any number of readers may work beside the writer, in any process.
 * An answer may lack the oldest blocks, if they were deleted as it ran.
 *
 * Errors: ERROR_INPUT if the file is no store or is too new, and ERROR_DAMAGED if nothing could be read. */
#pragma once

#include "query/dataset.h"
#include "store/store.h"

#define STORE_MOST_LABEL_KEYS 256
#define STORE_MOST_LABEL_VALUES 200 /* This holds for each key. */
#define STORE_LABEL_CHUNKS 2000     /* Sample labels are gathered from the newest so many. */
#define STORE_MOST_PROFILE_ROWS 8000000
/* A profile's distinct stacks may have so many frames for each row that it may have. */
#define STORE_FRAMES_PER_ROW 32

struct store_reader;

/* Gives NULL on failure. */
struct store_reader *store_reader_open(const char *path, struct store_limits limits, struct error *err);
void store_reader_close(struct store_reader *reader); /* Accepts NULL. */

/* Its profiles have no activations, pauses or memory counters. */
struct dataset *store_dataset(struct store_reader *reader);

/* Resolves the times that count from the start, which is that of the selected services' data. */
bool store_resolve_start(struct store_reader *reader, struct selection *selection, struct error *err);

bool store_tenants(struct store_reader *reader, struct store_texts *tenants, struct error *err);

struct store_type {
    struct slice name; /* What `--type` calls it: a kind's name (`alloc`), else its sample type. */
    struct slice unit;
    enum profile_kind kind; /* The first that has this name. */
};

struct store_service {
    struct slice name;
    int64_t first_ns, last_ns; /* They bound all its plausible times, whatever the selection's are. */
    bool has_spans;
    size_t instance_count;          /* It counts the distinct values of service.instance.id. */
    const struct store_type *types; /* They are in the order of enum profile_kind. */
    size_t type_count;
};

/* Gives them by name. It reads the selection's tenant, service and times. */
bool store_services(struct store_reader *reader, const struct selection *selection,
                    const struct store_service **services, size_t *count, struct error *err);

struct store_label {
    struct slice key;
    struct store_texts values;
    bool of_resource, has_more_values;
};

/* What `attributes` can ask for, by key. Reads the selection's tenant, service and times. */
bool store_labels(struct store_reader *reader, const struct selection *selection,
                  const struct store_label **labels, size_t *count, struct error *err);

/* Whether an answer for the selection has to read roll-ups. */
bool store_needs_rollups(struct store_reader *reader, const struct selection *selection, bool *needs,
                         struct error *err);

/* While it is set, roll-ups answer even for blocks that are still there. Old and new data then lack the same.
 */
void store_prefer_rollups(struct store_reader *reader, bool prefers);

/* How store_tally() adds samples up. They differ in no more than is asked for, which keeps a batch small. */
struct tally_options {
    unsigned keep; /* A set of enum merge_keep, without KEEP_TIMES. */
    bool without_stacks;
    /* If it is set, a sample keeps this one attribute, which it may have from its profile or its resource. */
    struct slice label;
    /* If it is not 0, a sample's time is the start of its cell of that length, and it keeps no link. A chunk
     * or a roll-up that is no longer than a cell falls into one whole. */
    int64_t cell_ns;
    /* If it is set, the wall time of idle threads (model/idle.h) is added to it, and not to the batch. */
    int64_t *idle_ns;
};

/* Gives a new batch, or NULL on failure. */
struct batch *store_tally(struct store_reader *reader, const struct selection *selection,
                          struct tally_options options, struct error *err);

/* It sees each sample before like ones are added up, and may change it. */
struct sample_test {
    unsigned needs; /* A set of enum merge_keep. A sample with no time gets the start of its profile. */
    bool (*passes)(void *context, const struct dictionary *dictionary, struct sample *sample);
    void *context;
};

/* Does what the dataset's read_profile() does, with only the samples that pass. */
bool store_sift(struct store_reader *reader, const struct selection *selection, unsigned keep,
                struct sample_test test, struct selected_profile *profile, struct error *err);

/* Gives a local root of the request block with that ID. Its bytes are empty if it is not there. */
bool store_find_span(struct store_reader *reader, struct slice tenant, int64_t block, uint64_t span_id,
                     struct span *span, struct error *err);

/* When the selected resources have data within the selection's times. */
struct store_coverage {
    struct extent extent;
    int64_t covered_ns; /* In so much of the extent, at least one of them recorded. */
    int64_t jvm_ns;     /* The same, added up over the JVMs. It leaves out what is only in roll-ups. */
};

bool store_coverage(struct store_reader *reader, const struct selection *selection,
                    struct store_coverage *coverage, struct error *err);

struct store_version {
    struct slice name;
    struct extent extent;
};

/* The values of service.version, in the order in which they began. */
bool store_versions(struct store_reader *reader, const struct selection *selection,
                    const struct store_version **versions, size_t *count, struct error *err);

struct store_pause {
    int64_t start_ns, length_ns;
    bool is_full;    /* It collected the old generation too. */
    bool covers_old; /* It did so, or it is part of a concurrent cycle that does. */
};

/* What one JVM's chunks say of its memory within a selection's times. All lists are in the order of time. */
struct store_jvm {
    int64_t source; /* For a selection. */
    const struct resource *resource;
    int64_t first_ns; /* The start of its first stored chunk, whatever the selection's times. */
    struct extent extent;
    VECTOR(struct jvm_memory) memory;
    VECTOR(struct store_pause) pauses;
    VECTOR(int64_t) listings; /* When it listed its live objects, also before the selection's times. */
};

/* The JVM lasts until the visitor returns, which may ask the reader other questions. */
bool store_visit_jvms(struct store_reader *reader, const struct selection *selection,
                      bool (*visit)(void *context, const struct store_jvm *jvm, struct error *err),
                      void *context, struct error *err);

/* These two divide the selection's times, which must have both bounds, into `cell_count` equal cells.
 * Cells are whole nanoseconds long, so the last may reach a little past the end. */

/* Gives the weight of each cell, or its count of samples. One with no time is in its profile's first cell. */
bool store_heat_map(struct store_reader *reader, const struct selection *selection, size_t cell_count,
                    bool counts, const int64_t **cells, struct error *err);

/* Adds one sample to the cells, as the heat map does. */
void store_add_to_cells(const struct selection *selection, size_t cell_count, bool counts,
                        const struct sample *sample, int64_t *cells);
