/* The readers that give batches. */
#include "targets.h"

#include "formats/collapsed/collapsed_read.h"
#include "formats/collapsed/collapsed_write.h"
#include "formats/html/html_write.h"
#include "formats/jfr/describe.h"
#include "formats/otlp/json.h"
#include "formats/otlp/jvm_metrics.h"
#include "formats/otlp/profiles_read.h"
#include "formats/otlp/profiles_write.h"
#include "formats/perf/perf_read.h"
#include "formats/pprof/pprof_read.h"
#include "formats/pprof/pprof_write.h"
#include "sketch.h"

static bool write_profile(const struct batch *batch, const struct profile *profile, struct buffer *out) {
    static const struct pprof_options pprof = {.rows = {0, SIZE_MAX},
                                               .threads = true,
                                               .attributes = true,
                                               .links = true,
                                               .slashed_packages = true,
                                               .max_depth = 50};
    static const struct collapsed_options collapsed = {
        .threads = true, .classes = true, .lines = true, .kinds = true};
    struct error err;
    return must_work(pprof_write(batch, profile, &pprof, out, NULL, &err), &err) &&
           (collapsed_write(batch, profile, &collapsed, out, &err) || err.kind != ERROR_SYSTEM);
}

/* Releases the batch, which may be NULL. */
static uint64_t write_all_formats(struct batch *batch) {
    if (!batch) return 0;
    struct buffer out = {0}, json = {0};
    struct error err;
    bool ok = must_work(otlp_profiles_write(NULL, batch, SAMPLE_RANGE_ALL, &out, &err), &err) &&
              must_work(otlp_to_json(OTLP_PROFILES_REQUEST, buffer_slice(&out), &json, &err), &err) &&
              must_work(otlp_jvm_metrics_write(NULL, batch, 0, &out, &err), &err) &&
              (html_write(batch, &(struct html_options){.page = SLICE("@recording@")}, &out, &err) ||
               err.kind != ERROR_SYSTEM);
    uint64_t sum = 1;
    VECTOR_EACH(profile, &batch->profiles) {
        ok = ok && write_profile(batch, *profile, &out);
        sum += (uint64_t)profile_total(*profile);
    }
    sum += out.size + json.size;
    buffer_free(&out);
    buffer_free(&json);
    batch_release(batch);
    return ok ? sum | 1 : 0;
}

/* What is kept after damage goes on as well. */
static uint64_t after_reading(bool ok, const struct error *err, struct batch *batch) {
    if (ok || err->kind == ERROR_DAMAGED) return write_all_formats(batch) * ok;
    batch_release(batch);
    return 0;
}

uint64_t read_recording(struct slice recording, struct jfr_options options) {
    static const char *const fields[] = {"time", "eventThread"};
    static const struct jfr_event_choice events[] = {
        {.name = "jdk.ThreadSleep", .weight = "duration", .attributes = fields, .attribute_count = 2}};
    options.kinds = PROFILE_KINDS_ALL;
    options.events = events;
    options.event_count = 1;
    struct jfr_reader *reader = jfr_reader_new();
    struct jfr_history history = {0};
    struct jfr_walk walk = {.rest = recording};
    struct error err;
    uint64_t sum = 1;
    bool ok = reader;
    for (struct slice chunk; reader && jfr_walk_next(&walk, &chunk);) {
        struct jfr_description description = {0};
        struct batch *batch;
        ok &= jfr_verify(reader, chunk, &err);
        ok &= jfr_describe(reader, chunk, &description, &err);
        jfr_description_free(&description);
        bool whole = jfr_read(reader, &options, &history, chunk, &batch, &err);
        if (!whole) jfr_walk_reject(&walk, &err);
        uint64_t result = after_reading(whole, &err, batch);
        ok &= result != 0;
        sum += result;
    }
    jfr_history_free(&history);
    jfr_reader_free(reader);
    return ok && jfr_walk_finish(&walk, &err) ? sum : 0;
}

static uint64_t run_jfr(struct slice input) {
    return read_recording(input, (struct jfr_options){0});
}

static void seed_jfr(struct seeds *seeds) {
    static const char *const recordings[] = {"ap45-unicode", "ap45-spans",    "ap45-native",
                                             "jdk8-profile", "jdk17-unicode", "jdk25-cputime"};
    for (size_t i = 0; i < COUNT_OF(recordings); i++) seeds_take(seeds, example_chunk(recordings[i]));
}

static struct buffer labelled_chunk; /* Loaded with the seeds. */

static uint64_t run_label_snapshot(struct slice input) {
    return read_recording(buffer_slice(&labelled_chunk), (struct jfr_options){.label_snapshot = input});
}

static void seed_label_snapshot(struct seeds *seeds) {
    /* Written by tests/support/jfr_writer.py: samples with the contexts, span names and span IDs 0 to 3. */
    if (!labelled_chunk.size) labelled_chunk = example_chunk("../fuzz/contexts");
    /* Context 1 has the label 1=2, and those strings are k and v. */
    seeds->add(seeds, SLICE("\x0a\x0a\x08\x01\x12\x06\x0a\x04\x08\x01\x10\x02\x12\x05\x08\x01\x12\x01k\x12"
                            "\x05\x08\x02\x12\x01v"));
    /* The same, with the label span_id. */
    seeds->add(seeds,
               SLICE("\x0a\x0a\x08\x01\x12\x06\x0a\x04\x08\x01\x10\x02\x12\x0b\x08\x01\x12\x07span_id\x12"
                     "\x14\x08\x02\x12\x10"
                     "0123456789abcdef"));
}

static uint64_t run_pprof(struct slice input) {
    struct batch *batch;
    struct error err;
    pprof_looks_like(input);
    return pprof_read(input, NULL, &batch, &err) ? write_all_formats(batch) : 0;
}

static void seed_pprof(struct seeds *seeds) {
    seeds_take(seeds, example_pprof());
}

static uint64_t run_otlp_profiles(struct slice input) {
    struct otlp_profiles profiles = {0};
    struct error err;
    bool ok = otlp_profiles_read(input, input.size % 2, &profiles, &err);
    uint64_t sum = 1;
    VECTOR_EACH(part, &profiles.parts) {
        uint64_t result = write_all_formats(batch_retain(part->batch));
        ok &= result != 0;
        sum += result + part->resource->attributes.count;
    }
    otlp_profiles_free(&profiles);
    return ok ? sum : 0;
}

static void seed_otlp_profiles(struct seeds *seeds) {
    seeds_take(seeds, example_profiles());
    seeds_take(seeds, sketch_protobuf(OTLP_PROFILES_REQUEST,
                                      "{'resourceProfiles':[{'resource':{'attributes':[{'keyStrindex':1,'"
                                      "value':{'kvlistValue':{'values':[{'keyStrindex':1,'value':"
                                      "{'arrayValue':{'values':[{'stringValueStrindex':1}]}}}]}}}]},'"
                                      "scopeProfiles':[{'scope':{'attributes':[{'keyStrindex':1}]},"
                                      "'profiles':[{'samples':[{'timestampsUnixNano':[1,2]}]}]}]}],'"
                                      "dictionary':{'stringTable':['','k']}}"));
}

static uint64_t run_collapsed(struct slice input) {
    struct batch *batch = batch_new();
    struct error err;
    collapsed_sniff(input);
    return batch ? after_reading(collapsed_read(input, NULL, batch, &err), &err, batch) : 0;
}

static void seed_collapsed(struct seeds *seeds) {
    seeds_add_text(
        seeds, "java/lang/Thread.run_[j];a.B.c:12_[i];read_[k] 12\r\nmain;operator new(unsigned long) 3\n");
}

/* A NUL parts the script from a map file. */
static uint64_t run_perf(struct slice input) {
    struct slice script = slice_split(&input, '\0');
    struct batch *batch = batch_new();
    struct error err;
    perf_sniff(script);
    return batch ? after_reading(
                       perf_read(script, &(struct perf_map_file){"perf-5.map", input}, 1, batch, &err), &err,
                       batch)
                 : 0;
}

static void seed_perf(struct seeds *seeds) {
    seeds->add(seeds,
               SLICE("# reference time: 2026-01-01 00:00:00.5 = 1767225600.5 (TOD) = 10.5 (monotonic)\n"
                     "pool 1 5/6 [003] 11.000000001: 9 cpu-clock:u:\n\tffffffff81ee9329 read_zero+0x49 "
                     "([kernel.kallsyms])\n  a.c:7\n"
                     "\t100 [unknown] (/tmp/perf-5.map)\n\t2 int p.C.h(int, p.D) (/tmp/perf-5.map)\n\n"
                     "a 5 12.5: PERF_RECORD_LOST lost 12\na 5 13.0: 3 cycles:  55e9 _ZN1a1bEv+0x2 (x)\n\0"
                     "100 10 Lp/A;::f->Lp/B;::g\n"));
}

const struct target profile_targets[] = {
    {"jfr", run_jfr, seed_jfr, false},
    {"label_snapshot", run_label_snapshot, seed_label_snapshot, false},
    {"pprof", run_pprof, seed_pprof, false},
    {"otlp_profiles", run_otlp_profiles, seed_otlp_profiles, false},
    {"collapsed", run_collapsed, seed_collapsed, false},
    {"perf", run_perf, seed_perf, false},
    {0},
};
