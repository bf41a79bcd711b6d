#include "receivers/pyroscope/ingest_query.h"

#include "base/text.h"
#include "net/server/request.h"

#define DEFAULT_SAMPLE_RATE 100
#define SHOWN(text) SLICE_ARGS(utf8_head(text, 100))

/* The count of digits gives the unit. */
static bool read_time(const char *key, struct slice text, int64_t now_ns, int64_t *time_ns,
                      struct error *err) {
    int64_t number = 0;
    if (slice_is(text, "now") ||
        (slice_starts_with(text, SLICE("now-")) && duration_parse(slice_skip(text, 4), &number))) {
        *time_ns = clamped_subtract(now_ns, number);
        return true;
    }
    struct slice rest = text, digits = slice_split(&rest, '.');
    int64_t unit_ns = digits.size <= 10   ? NS_PER_S
                      : digits.size <= 13 ? NS_PER_MS
                      : digits.size <= 16 ? NS_PER_US
                                          : 1;
    if (text_parse_integer(digits, &number) && number >= 0 &&
        !__builtin_mul_overflow(number, unit_ns, time_ns))
        return true;
    return error_set(err, ERROR_INPUT, "%s is \"%.*s\"; write a Unix time in seconds, ms, us or ns", key,
                     SHOWN(text));
}

static bool read_format(struct slice text, enum ingest_format *format, struct error *err) {
    if (slice_is(text, "jfr"))
        *format = INGEST_JFR;
    else if (slice_is(text, "pprof"))
        *format = INGEST_PPROF;
    else if (slice_is(text, "lines"))
        *format = INGEST_LINES;
    else if (slice_is(text, "folded") || slice_is(text, "collapsed") || slice_is(text, "groups"))
        *format = INGEST_COLLAPSED;
    else
        return error_set(err, ERROR_INPUT,
                         "the format \"%.*s\" is not supported; send jfr, pprof, folded or lines",
                         SHOWN(text));
    return true;
}

bool ingest_query_next_label(struct slice *labels, struct slice *name, struct slice *value) {
    for (*value = (struct slice){0}; labels->size && !value->size;)
        *value = slice_trim(slice_split(labels, ','));
    if (!value->size) return false;
    *name = slice_trim(slice_split(value, '='));
    *value = slice_trim(*value);
    return true;
}

static bool read_name(struct slice text, struct ingest_query *query, struct error *err) {
    query->labels = slice_trim(text);
    query->application = slice_trim(slice_split(&query->labels, '{'));
    if (slice_find(text, SLICE("{")) == SLICE_NOT_FOUND) return true;
    if (!slice_ends_with(query->labels, SLICE("}")))
        return error_set(err, ERROR_INPUT,
                         "the name \"%.*s\" lacks its closing brace; write app{key=value,...}", SHOWN(text));
    query->labels.size--;
    return true;
}

static bool read_pair(struct slice key, struct slice value, int64_t now_ns, struct ingest_query *query,
                      struct error *err) {
    if (slice_is(key, "name")) return read_name(value, query, err);
    if (slice_is(key, "format")) return read_format(value, &query->format, err);
    if (slice_is(key, "from")) return read_time("from", value, now_ns, &query->from_ns, err);
    if (slice_is(key, "until")) return read_time("until", value, now_ns, &query->until_ns, err);
    if (slice_is(key, "spyName")) query->spy = value;
    /* As in Pyroscope, a rate that makes no sense means the default: only text formats use it. */
    int64_t rate;
    if (slice_is(key, "sampleRate") && text_parse_integer(value, &rate) && rate > 0 && rate <= NS_PER_S)
        query->sample_rate = rate;
    return true;
}

bool ingest_query_read(struct slice text, int64_t now_ns, struct arena *arena, struct ingest_query *query,
                       struct error *err) {
    *query = (struct ingest_query){.from_ns = now_ns, .until_ns = now_ns, .sample_rate = DEFAULT_SAMPLE_RATE};
    struct buffer key = {0}, value = {0};
    bool ok = true;
    while (ok && query_next(&text, &key, &value))
        if (value.size)
            ok = read_pair(buffer_slice(&key), arena_copy(arena, buffer_slice(&value)), now_ns, query, err);
    if (key.failed || value.failed || arena->failed) ok = error_no_memory(err);
    buffer_free(&key);
    buffer_free(&value);
    query->until_ns = MAX(query->until_ns, query->from_ns);
    return ok && (query->application.size ||
                  error_set(err, ERROR_INPUT, "the query has no name; write ?name=app{key=value,...}"));
}
