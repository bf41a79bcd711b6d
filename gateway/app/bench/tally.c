#include "app/bench/tally.h"

#include "base/json_writer.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define BUCKET_GROWTH 1.01
#define BUSY_SHARE 0.9

static const struct {
    const char *name;
    double share;
} percentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"max", 1}};

static void note_cause(struct request_tally *tally, int status, struct slice text) {
    for (struct failure_cause *cause = tally->causes; cause < tally->causes + TALLY_MOST_CAUSES; cause++) {
        if (cause->count && cause->status != status) continue;
        if (!cause->count++) text_append_printable(&cause->text, slice_trim(text));
        cause->status = status;
        return;
    }
}

void tally_add(struct request_tally *tally, int status, struct slice text, size_t items, int64_t reply_ns) {
    bool success = status / 100 == 2, whole = success && !text.size;
    tally->accepted += whole;
    tally->partial += success && !whole;
    tally->refused += status && !success;
    tally->failed += !status;
    if (whole)
        tally->items += items;
    else
        note_cause(tally, status, text);
    if (!status) return;
    size_t bucket = (size_t)ceil(log((double)MAX(reply_ns, NS_PER_US) / NS_PER_US) / log(BUCKET_GROWTH));
    tally->reply_times[MIN(bucket, TALLY_BUCKETS - 1)]++;
    tally->slowest_ns = MAX(tally->slowest_ns, reply_ns);
}

static double reply_ms(const struct request_tally *tally, double share) {
    uint64_t rank = (uint64_t)ceil((double)(tally->accepted + tally->partial + tally->refused) * share);
    size_t bucket = 0;
    for (uint64_t seen = 0; (seen += tally->reply_times[bucket]) < rank;) bucket++;
    return fmin(pow(BUCKET_GROWTH, (double)bucket) * NS_PER_US, (double)tally->slowest_ns) / NS_PER_MS;
}

static double seconds(int64_t ns) {
    return (double)ns / NS_PER_S;
}

static void write_tally_json(struct buffer *out, const char *key, const struct request_tally *tally,
                             const char *items) {
    json_open(out, key, '{');
    json_number(out, "requests", (int64_t)tally->requests);
    json_number(out, "bytes", (int64_t)tally->bytes);
    json_number(out, "accepted", (int64_t)tally->accepted);
    json_number(out, "partial", (int64_t)tally->partial);
    json_number(out, "refused", (int64_t)tally->refused);
    json_number(out, "failed", (int64_t)tally->failed);
    json_number(out, items, (int64_t)tally->items);
    json_open(out, "reply_ms", '{');
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        json_real(out, percentiles[i].name, reply_ms(tally, percentiles[i].share), 3);
    json_close(out, '}');
    json_open(out, "causes", '[');
    for (size_t i = 0; i < TALLY_MOST_CAUSES && tally->causes[i].count; i++) {
        json_open(out, NULL, '{');
        json_number(out, "status", tally->causes[i].status);
        json_number(out, "count", (int64_t)tally->causes[i].count);
        json_text(out, "text", buffer_slice(&tally->causes[i].text));
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void write_json(const struct bench_outcome *outcome, const struct bench_options *options,
                       struct buffer *out) {
    json_open(out, NULL, '{');
    json_number(out, "jvms", options->jvms);
    json_real(out, "seconds", seconds(outcome->elapsed_ns), 3);
    json_real(out, "own_cpu_seconds", seconds(outcome->cpu_ns), 3);
    json_real(out, "most_late_ms", (double)outcome->most_late_ns / NS_PER_MS, 3);
    write_tally_json(out, "chunks", &outcome->chunks, "samples");
    write_tally_json(out, "spans", &outcome->spans, "spans");
    buffer_text(out, "}\n");
}

static void write_tally_text(const struct request_tally *tally, const char *title, const char *items,
                             double elapsed_s, struct buffer *out) {
    buffer_printf(out, "\n%s\n  requests  %" PRIu64 " (%.1f a second, %s a second)\n", title, tally->requests,
                  (double)tally->requests / elapsed_s,
                  size_text((uint64_t)((double)tally->bytes / elapsed_s)).text);
    buffer_printf(out, "  accepted  %" PRIu64 ", with %" PRIu64 " %s\n", tally->accepted, tally->items,
                  items);
    if (tally->partial) buffer_printf(out, "  in part   %" PRIu64 "\n", tally->partial);
    buffer_printf(out, "  refused   %" PRIu64 "\n  no reply  %" PRIu64 "\n  reply ms", tally->refused,
                  tally->failed);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        buffer_printf(out, "  %s %.1f", percentiles[i].name, reply_ms(tally, percentiles[i].share));
    buffer_byte(out, '\n');
    for (size_t i = 0; i < TALLY_MOST_CAUSES && tally->causes[i].count; i++) {
        const struct failure_cause *cause = &tally->causes[i];
        buffer_printf(out, "  %" PRIu64 " with ", cause->count);
        if (cause->status)
            buffer_printf(out, "HTTP %d", cause->status);
        else
            buffer_text(out, "no reply");
        buffer_printf(out, ", the first: %.*s\n", SLICE_ARGS(buffer_slice(&cause->text)));
    }
}

void bench_outcome_write(const struct bench_outcome *outcome, const struct bench_options *options,
                         struct buffer *out) {
    if (options->as_json) return write_json(outcome, options, out);
    double elapsed_s = seconds(MAX(outcome->elapsed_ns, 1));
    buffer_printf(out, "%" PRId64 " JVM%s for %s\n", options->jvms, options->jvms == 1 ? "" : "s",
                  duration_text(outcome->elapsed_ns).text);
    write_tally_text(&outcome->chunks, "Chunks", "samples", elapsed_s, out);
    if (options->spans_endpoint) write_tally_text(&outcome->spans, "Spans", "spans", elapsed_s, out);
    if (options->interval_ns && outcome->most_late_ns > options->interval_ns)
        buffer_printf(out, "\nThe JVMs fell up to %s behind, so the load was less than asked for.\n",
                      duration_text(outcome->most_late_ns).text);
    if (seconds(outcome->cpu_ns) > BUSY_SHARE * elapsed_s)
        buffer_text(out, "\nThis command used all of its one core. For more load, run several.\n");
}

bool bench_outcome_is_clean(const struct bench_outcome *outcome) {
    return outcome->chunks.accepted == outcome->chunks.requests &&
           outcome->spans.accepted == outcome->spans.requests;
}

void bench_outcome_free(struct bench_outcome *outcome) {
    for (size_t i = 0; i < TALLY_MOST_CAUSES; i++) {
        buffer_free(&outcome->chunks.causes[i].text);
        buffer_free(&outcome->spans.causes[i].text);
    }
}
