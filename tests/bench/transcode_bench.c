/* A contestant of transcode.py: profgate's reader and writers, and zlib as the yardstick.
 * It answers each line "TASK ROUNDS PATH" with the CPU nanoseconds of one round, and "totals 1 PATH" with
 * JSON. */
#include "base/clock.h"
#include "base/file.h"
#include "formats/jfr/jfr.h"
#include "formats/otlp/profiles_write.h"
#include "formats/pprof/pprof_write.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <zlib.h>

enum task { TASK_TOTALS, TASK_PPROF, TASK_OTLP, TASK_ZLIB };

struct subject {
    char path[1024];
    struct buffer plain, deflated, inflated;
};

static void require(bool ok, const struct error *err) {
    if (ok) return;
    fprintf(stderr, "%s\n", err->text);
    exit(1);
}

static void load(struct subject *subject, const char *path) {
    if (strcmp(subject->path, path) == 0) return;
    struct error err;
    snprintf(subject->path, sizeof subject->path, "%s", path);
    subject->plain.size = subject->deflated.size = 0;
    require(file_read(path, GIB, &subject->plain, &err), &err);
}

static void deflate_once(struct subject *subject) {
    if (subject->deflated.size) return;
    uLongf size = compressBound(subject->plain.size);
    if (!buffer_reserve(&subject->deflated, size) ||
        !buffer_reserve(&subject->inflated, subject->plain.size) ||
        compress(subject->deflated.data, &size, subject->plain.data, subject->plain.size) != Z_OK)
        abort();
    subject->deflated.size = size;
}

/* With the options of the `pyroscope` exporter. */
static void encode(enum task task, const struct batch *batch) {
    const struct pprof_options options = {
        .rows = SAMPLE_RANGE_ALL, .links = true, .profile_ids = true, .slashed_packages = true};
    struct buffer out = {0};
    struct error err;
    if (task == TASK_OTLP) require(otlp_profiles_write(NULL, batch, SAMPLE_RANGE_ALL, &out, &err), &err);
    VECTOR_EACH(profile, &batch->profiles) {
        out.size = 0;
        if (task == TASK_PPROF && (*profile)->samples.count)
            require(pprof_write(batch, *profile, &options, &out, NULL, &err), &err);
    }
    buffer_free(&out);
}

static void transcode(enum task task, struct jfr_reader *reader, struct slice recording,
                      int64_t counts[PROFILE_KIND_COUNT]) {
    const struct jfr_options options = {.kinds = JFR_DEFAULT_KINDS};
    struct jfr_history history = {0};
    struct jfr_walk walk = {.rest = recording};
    struct error err;
    for (struct slice chunk; jfr_walk_next(&walk, &chunk);) {
        struct batch *batch;
        require(jfr_read(reader, &options, &history, chunk, &batch, &err), &err);
        encode(task, batch);
        VECTOR_EACH(profile, &batch->profiles) {
            if (task == TASK_TOTALS) counts[(*profile)->type.kind] += profile_count(*profile);
        }
        batch_release(batch);
    }
    require(jfr_walk_finish(&walk, &err), &err);
    jfr_history_free(&history);
}

static void answer(enum task task, long rounds, struct subject *subject, struct jfr_reader *reader) {
    int64_t counts[PROFILE_KIND_COUNT] = {0};
    if (task == TASK_ZLIB) deflate_once(subject);
    int64_t start_ns = clock_process_cpu_ns();
    for (long round = 0; round < rounds; round++) {
        uLongf size = subject->plain.size;
        if (task != TASK_ZLIB) transcode(task, reader, buffer_slice(&subject->plain), counts);
        if (task == TASK_ZLIB &&
            uncompress(subject->inflated.data, &size, subject->deflated.data, subject->deflated.size) != Z_OK)
            abort();
    }
    if (task == TASK_TOTALS) {
        printf("{\"cpu\":%" PRId64 ",\"wall\":%" PRId64 ",\"alloc\":%" PRId64 ",\"lock\":%" PRId64 "}\n",
               counts[PROFILE_CPU], counts[PROFILE_WALL],
               counts[PROFILE_ALLOC_IN_TLAB] + counts[PROFILE_ALLOC_OUTSIDE_TLAB] +
                   counts[PROFILE_ALLOC_SAMPLE],
               counts[PROFILE_LOCK] + counts[PROFILE_PARK]);
    } else {
        printf("%" PRId64 "\n", (clock_process_cpu_ns() - start_ns) / MAX(rounds, 1));
    }
    fflush(stdout);
}

int main(void) {
    static const char *const names[] = {"totals", "pprof", "otlp", "zlib"};
    /* As the gateway does, so that a freed batch is not faulted in again. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
    struct subject subject = {0};
    struct jfr_reader *reader = jfr_reader_new();
    for (char line[1100]; fgets(line, sizeof line, stdin);) {
        char *rest = line, *name = strsep(&rest, " "), *rounds = strsep(&rest, " "),
             *path = strsep(&rest, "\n");
        enum task task = 0;
        while (task < COUNT_OF(names) && strcmp(name, names[task]) != 0) task++;
        if (!path || task == COUNT_OF(names)) abort();
        load(&subject, path);
        answer(task, strtol(rounds, NULL, 10), &subject, reader);
    }
    jfr_reader_free(reader);
    buffer_free(&subject.plain);
    buffer_free(&subject.deflated);
    buffer_free(&subject.inflated);
    return 0;
}
