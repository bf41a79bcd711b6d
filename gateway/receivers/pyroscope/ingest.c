/* POST /ingest. The upload's parameters are three lines: the time of arrival, a form's boundary, and the
 * query. */
#include "base/hash.h"
#include "base/text.h"
#include "formats/collapsed/collapsed_read.h"
#include "receivers/pyroscope/ingest_query.h"
#include "receivers/pyroscope/multipart.h"
#include "receivers/pyroscope/naming.h"
#include "receivers/pyroscope/pyroscope.h"

#define END_OF_1970_NS (365 * 24 * 3600 * NS_PER_S)

/* What the suffix of a text profile's name, as in `shop.alloc_space`, says of its numbers. */
struct text_type {
    const char *suffix;
    enum profile_kind kind;
    const char *family, *type, *unit; /* Of PROFILE_OTHER. */
};

static const struct text_type text_types[] = {
    {.suffix = "cpu", .kind = PROFILE_CPU},
    {.suffix = "itimer", .kind = PROFILE_CPU},
    {.suffix = "wall", .kind = PROFILE_WALL},
    {.suffix = "alloc_in_new_tlab_bytes", .kind = PROFILE_ALLOC_IN_TLAB},
    {.suffix = "alloc_outside_tlab_bytes", .kind = PROFILE_ALLOC_OUTSIDE_TLAB},
    {.suffix = "lock_duration", .kind = PROFILE_LOCK},
    {.suffix = "exceptions", .kind = PROFILE_EXCEPTION},
    {"alloc_in_new_tlab_objects", PROFILE_OTHER, "memory", "alloc_in_new_tlab_objects", "count"},
    {"alloc_outside_tlab_objects", PROFILE_OTHER, "memory", "alloc_outside_tlab_objects", "count"},
    {"alloc_objects", PROFILE_OTHER, "memory", "alloc_objects", "count"},
    {"alloc_space", PROFILE_OTHER, "memory", "alloc_space", "bytes"},
    {"inuse_objects", PROFILE_OTHER, "memory", "inuse_objects", "count"},
    {"inuse_space", PROFILE_OTHER, "memory", "inuse_space", "bytes"},
    {"live", PROFILE_OTHER, "memory", "live", "count"},
    {"goroutines", PROFILE_OTHER, "goroutine", "goroutines", "count"},
    {"lock_count", PROFILE_OTHER, "mutex", "contentions", "count"},
    {"mutex_count", PROFILE_OTHER, "mutex", "contentions", "count"},
    {"mutex_duration", PROFILE_OTHER, "mutex", "delay", "nanoseconds"},
    {"block_count", PROFILE_OTHER, "block", "contentions", "count"},
    {"block_duration", PROFILE_OTHER, "block", "delay", "nanoseconds"},
};

int ingest_prepare(const struct request *request, struct ingest_request *incoming, struct error *err) {
    struct arena arena = {0};
    struct ingest_query query;
    struct slice type = request_media_type(request), boundary = {0};
    int64_t now_ns = clock_epoch_ns();
    bool ok = ingest_query_read(request->query, now_ns, &arena, &query, err) &&
              (!slice_is_ignoring_case(type, "multipart/form-data") ||
               multipart_boundary(request_header(request, "content-type"), &boundary, err));
    if (ok && slice_starts_with(type, SLICE("binary/octet-stream+")))
        ok = error_set(err, ERROR_INPUT,
                       "the trie and tree formats are not supported; send jfr, pprof, folded or lines");
    if (ok && query.format == INGEST_JFR)
        incoming->order_key = hash_pair(hash_pair(hash_bytes(query.application), hash_bytes(query.labels)),
                                        hash_bytes(slice_of(request->peer)));
    arena_free(&arena);
    incoming->format = PYROSCOPE_INGEST;
    buffer_printf(&incoming->parameters, "%lld\n%.*s\n%.*s", (long long)now_ns, SLICE_ARGS(boundary),
                  SLICE_ARGS(request->query));
    return ok ? 200 : err->kind == ERROR_SYSTEM ? 503 : 400;
}

/* Takes a known suffix off the name. With none, the numbers are CPU samples. */
static const struct text_type *take_text_type(struct slice *application) {
    size_t dot = slice_find_last(*application, '.');
    for (size_t i = 0; dot != SLICE_NOT_FOUND && i < COUNT_OF(text_types); i++) {
        if (!slice_is(slice_skip(*application, dot + 1), text_types[i].suffix)) continue;
        application->size = dot;
        return &text_types[i];
    }
    return &text_types[0];
}

static bool read_series(const struct ingest_query *query, const struct pyroscope_request *received,
                        struct pyroscope_series *series, struct error *err) {
    bool ok = series_add_label(series, SLICE("pyroscope_spy"), query->spy, err);
    for (struct slice rest = query->labels, name, value; ok && ingest_query_next_label(&rest, &name, &value);)
        ok = series_add_label(series, name, value, err);
    struct slice service = resource_text(series->resource, "service.name");
    if (ok && !slice_equal(service, query->application))
        ok = series_add_label(series, service.size ? SLICE("app_name") : SLICE("service_name"),
                              query->application, err);
    return ok && series_finish(series, received, err);
}

static const struct slice *needed_field(const struct form *form, const char *name, struct error *err) {
    const struct slice *field = form_field(form, name);
    if (!field) error_set(err, ERROR_INPUT, "the form has no field \"%s\"", name);
    return field;
}

static bool emit_jfr_form(struct pyroscope_request *received, const struct pyroscope_series *series,
                          const struct form *form, struct slice body, struct error *err) {
    const struct pyroscope_receiver_settings *settings = received->settings;
    const struct slice *packed = needed_field(form, "jfr", err), *labels = form_field(form, "labels");
    if (!packed) return false;
    struct jfr_options options = settings->recording.options;
    if (labels && !ingress_part(&settings->ingress, received->parsing, *labels, &received->room,
                                &options.label_snapshot, err))
        return error_wrap(err, "the field \"labels\"");
    size_t start = (size_t)(packed->data - body.data);
    struct received_recording recording = {.journaled = received->incoming,
                                           .before = slice_head(body, start),
                                           .after = slice_skip(body, start + packed->size)};
    struct error damage;
    if (!ingress_part(&settings->ingress, received->parsing, *packed, &received->room, &recording.bytes,
                      &damage))
        recording.damage = &damage;
    return recording_emit(&settings->recording, &options, received->parsing, series->resource, &recording,
                          err);
}

/* Old Python, Ruby and Rust clients give the time in microseconds, which reads as a day in 1970. */
static void mend_times(struct batch *batch, const struct ingest_query *query) {
    if (batch->start_ns >= END_OF_1970_NS) return;
    batch->end_ns = clamped_add(query->from_ns, clamped_subtract(batch->end_ns, batch->start_ns));
    batch->start_ns = query->from_ns;
    VECTOR_EACH(profile, &batch->profiles) {
        (*profile)->start_ns = batch->start_ns;
        (*profile)->end_ns = batch->end_ns;
    }
}

static bool emit_pprof(struct pyroscope_request *received, const struct pyroscope_series *series,
                       const struct ingest_query *query, const struct form *form, struct slice body,
                       struct error *err) {
    const struct slice *profile = form ? needed_field(form, "profile", err) : &body;
    if (!profile) return false;
    const struct slice *previous = form ? form_field(form, "prev_profile") : NULL;
    if (previous && previous->size)
        return error_set(
            err, ERROR_INPUT,
            "cumulative profiles (prev_profile) are not supported; use a client that sends deltas");
    const struct slice *config = form ? form_field(form, "sample_type_config") : NULL;
    struct slice plain;
    if (!pyroscope_unpack_pprof(received, *profile, &plain, err)) return false;
    struct pprof_read_options options = {.start_ns = query->from_ns, .end_ns = query->until_ns};
    struct arena arena = {0};
    struct batch *batch;
    bool ok = naming_family(plain, config ? *config : (struct slice){0}, &arena, &options.family, err) &&
              pprof_read(plain, &options, &batch, err);
    arena_free(&arena);
    if (!ok) return false;
    mend_times(batch, query);
    naming_add_script_files(batch, query->spy);
    return series_emit(series, received, batch, err);
}

static struct collapsed_meaning meaning_of(const struct text_type *type, const struct ingest_query *query,
                                           struct batch *batch) {
    struct collapsed_meaning meaning = {.type = batch_profile_type(batch, type->kind),
                                        .unnumbered = query->format == INGEST_LINES};
    if (type->kind == PROFILE_CPU || type->kind == PROFILE_WALL)
        meaning.period = NS_PER_S / query->sample_rate;
    if (type->kind != PROFILE_OTHER) return meaning;
    meaning.type.family = dictionary_add_string(&batch->dictionary, slice_of(type->family));
    meaning.type.type = dictionary_add_string(&batch->dictionary, slice_of(type->type));
    meaning.type.unit = dictionary_add_string(&batch->dictionary, slice_of(type->unit));
    return meaning;
}

static bool emit_text(struct pyroscope_request *received, const struct pyroscope_series *series,
                      const struct ingest_query *query, const struct text_type *type, struct slice text,
                      struct error *err) {
    if (!slice_trim(text).size) return true; /* An idle process has no samples. */
    if (jfr_looks_like(text))
        return error_set(err, ERROR_INPUT, "the body is JFR; add format=jfr to the query");
    if (!parse_reserve(received->parsing, text.size, err)) return false;
    struct batch *batch = batch_new();
    if (!batch) return error_no_memory(err);
    batch->start_ns = query->from_ns;
    batch->end_ns = query->until_ns;
    struct collapsed_meaning meaning = meaning_of(type, query, batch);
    if (!collapsed_read(text, &meaning, batch, err)) {
        if (err->kind != ERROR_DAMAGED || !batch_sample_rows(batch)) {
            batch_release(batch);
            return false;
        }
        parse_reject(received->parsing, 0, err->text);
    }
    return series_emit(series, received, batch, err);
}

static bool emit(struct pyroscope_request *received, struct ingest_query *query, const struct form *form,
                 struct slice body, const struct error *damage, struct error *err) {
    bool is_pprof = query->format == INGEST_PPROF || (form && query->format == INGEST_UNNAMED);
    const struct text_type *type =
        is_pprof || query->format == INGEST_JFR ? NULL : take_text_type(&query->application);
    if (form && type)
        return error_set(err, ERROR_INPUT, "send a text profile as the body itself, and not as a form");
    const struct recording_settings *recording = &received->settings->recording;
    const struct received_recording bare = {.bytes = body, .damage = damage, .journaled = received->incoming};
    struct pyroscope_series series = {0};
    bool ok = read_series(query, received, &series, err) &&
              (type       ? emit_text(received, &series, query, type, body, err)
               : is_pprof ? emit_pprof(received, &series, query, form, body, err)
               : form     ? emit_jfr_form(received, &series, form, body, err)
                          : recording_emit(recording, &recording->options, received->parsing, series.resource,
                                           &bare, err));
    series_free(&series);
    return ok;
}

bool ingest_parse(struct pyroscope_request *received, struct slice body, const struct error *damage,
                  struct error *err) {
    struct slice text = buffer_slice(&received->incoming->parameters);
    int64_t arrival_ns = 0;
    text_parse_integer(slice_split(&text, '\n'), &arrival_ns);
    struct slice boundary = slice_split(&text, '\n');
    struct arena arena = {0};
    struct ingest_query query;
    struct form form;
    bool ok = ingest_query_read(text, arrival_ns, &arena, &query, err);
    /* Only bare JFR has whole chunks before the damage. */
    if (ok && damage && (boundary.size || query.format != INGEST_JFR)) {
        *err = *damage;
        ok = false;
    }
    ok = ok && (!boundary.size || multipart_read(body, boundary, &form, err)) &&
         emit(received, &query, boundary.size ? &form : NULL, body, damage, err);
    arena_free(&arena);
    return ok;
}
