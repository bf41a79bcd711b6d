/* Framing, compression, short texts and the configuration. */
#include "targets.h"

#include "app/registry.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/text.h"
#include "extensions/htpasswd.h"
#include "extensions/viewer/parameters.h"
#include "net/client/url.h"
#include "net/grpc.h"
#include "receivers/pyroscope/ingest_query.h"
#include "receivers/pyroscope/multipart.h"
#include "settings/node.h"

#include <glob.h>

/* The first line is the content type. */
static uint64_t run_multipart(struct slice input) {
    struct slice type = slice_split(&input, '\n'), boundary;
    struct form form;
    struct error err;
    if (!multipart_boundary(type, &boundary, &err) || !multipart_read(input, boundary, &form, &err)) return 0;
    const struct slice *field = form_field(&form, "jfr");
    return 1 + form.count + (field ? utf8_is_valid(*field) : 0);
}

static void seed_multipart(struct seeds *seeds) {
    seeds_add_text(seeds, "multipart/form-data; charset=utf-8; boundary=\"x\"\n--x\r\nContent-Disposition: "
                          "form-data; name=\"jfr\"; filename=\"a\"\r\n"
                          "Content-Type: text/plain\r\n\r\none\r\n--x\r\nContent-Disposition: form-data; "
                          "name=labels\r\n\r\ntwo\r\n--x--\r\n");
}

static uint64_t run_grpc(struct slice input) {
    struct slice message;
    struct grpc_status status;
    struct error err;
    bool compressed;
    if (!grpc_unframe(input, &message, &compressed, &err)) message = input;
    return grpc_status_read(message, &status) ? 1 + status.message.size : 0;
}

static void seed_grpc(struct seeds *seeds) {
    struct buffer framed = {0};
    buffer_append(&framed, SLICE("....."));
    grpc_status_write(&framed,
                      &(struct grpc_status){GRPC_UNAVAILABLE, SLICE("later"), true, 1500 * NS_PER_MS});
    grpc_put_prefix(framed.data, false, framed.size - GRPC_PREFIX_SIZE);
    seeds_take(seeds, framed);
}

static uint64_t run_compression(struct slice input) {
    struct buffer storage = {0}, inflated = {0};
    struct slice plain;
    struct error err;
    uint64_t sum = compression_open(input, 4 * MIB, &storage, &plain, &err) ? 1 + plain.size : 0;
    compression_unpack(COMPRESSION_ZLIB, input, 4 * MIB, &inflated, &err);
    buffer_free(&storage);
    buffer_free(&inflated);
    return sum;
}

static void seed_compression(struct seeds *seeds) {
    for (enum compression kind = COMPRESSION_GZIP; kind <= COMPRESSION_ZSTD; kind++) {
        struct buffer packed = {0};
        struct error err;
        for (int member = 0; member < 2; member++)
            must_work(compression_pack(kind, SLICE("one two one two one two"), &packed, &err), &err);
        seeds_take(seeds, packed);
    }
    /* Each holds the letter x: an lz4 frame, and a zip file. */
    seeds->add(seeds, SLICE("\x04\x22\x4d\x18\x60\x40\x82\x01\0\0\x80x\0\0\0\0"));
    seeds->add(seeds, SLICE("PK\3\4\n\0\0\0\0\0\0\0!\0\x83\x16\xdc\x8c\1\0\0\0\1\0\0\0\1\0\0\0ax"
                            "PK\1\2\n\0\n\0\0\0\0\0\0\0!"
                            "\0\x83\x16\xdc\x8c\1\0\0\0\1\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0a"
                            "PK\5\6\0\0\0\0\1\0\1\0/\0\0\0 \0\0\0\0\0"));
}

/* Only parsed: no address in it is ever looked up or used. */
static uint64_t run_short_texts(struct slice input) {
    struct arena arena = {0};
    struct buffer out = {0};
    struct error err;
    struct url url;
    struct ingest_query query;
    int64_t number;
    const char *text = arena_text(&arena, input);
    uint64_t sum = 1 + duration_parse(input, &number) + time_parse(input, &number) +
                   text_parse_size(input, &number) + text_parse_integer(input, &number) +
                   htpasswd_check(input, &err) + htpasswd_find(input, NULL).size +
                   text_matches(input, slice_head(input, 8)) + text_distance(input, SLICE("wait"));
    if (text) sum += url_parse(text, &url, &err) + url_parse_grpc(text, &url, &err);
    if (ingest_query_read(input, 0, &arena, &query, &err))
        for (struct slice name, value; ingest_query_next_label(&query.labels, &name, &value);) sum++;
    else if (err.kind == ERROR_SYSTEM)
        arena.failed = true;
    utf8_append_repaired(&out, input);
    if (!out.failed && !utf8_is_valid(buffer_slice(&out))) abort();
    text_append_json(&out, input);
    text_append_printable(&out, input);
    percent_decode(&out, input, true);
    base64_append_decoded(&out, input);
    sum = arena.failed || out.failed ? 0 : sum + out.size;
    arena_free(&arena);
    buffer_free(&out);
    return sum;
}

static void seed_short_texts(struct seeds *seeds) {
    static const char *const texts[] = {
        "name=shop.cpu%7Ba=b,c=d%7D&from=now-10s&until=1700000000000&format=jfr&sampleRate=100",
        "1h30m1.5s",
        "1.5GiB",
        "2026-01-31T12:00:00.250+01:00",
        "https://[::1]:4318/a?b",
        "dns:///localhost:4317",
        "user:{SHA}AQID\n#\n",
        "\xed\xa0\xbd\xed\xb8\x80\xc0\x80"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) seeds_add_text(seeds, texts[i]);
}

/* Whether expanding it could read a file. The text is looked at as parsed, since YAML has escapes. */
static bool names_a_file(const struct node *node) {
    if (!node) return false;
    bool found = node->text && strstr(node->text, "file:");
    for (size_t i = 0; !found && i < node->count; i++)
        found = names_a_file(node->entries[i].key) || names_a_file(node->entries[i].value);
    return found;
}

/* As `profgate print-config`: it starts nothing. */
static uint64_t run_config(struct slice input) {
    struct document document = {0};
    struct graph *graph = NULL;
    if (document_add_text(&document, "fuzz.yaml", input) && !names_a_file(document.root)) {
        document_expand(&document);
        graph = graph_build(&registry, &document);
    }
    struct buffer out = {0};
    if (graph) graph_write_yaml(graph, &out);
    uint64_t sum = out.failed ? 0 : out.size;
    buffer_free(&out);
    graph_free(graph);
    document_free(&document);
    return sum;
}

static void seed_config(struct seeds *seeds) {
    seeds_add_text(seeds, "receivers: {jfr: }\nexporters: {debug: }\nprocessors:\n"
                          "  filter: {exclude: &idle {match_type: regexp, threads: ['^a\\d'], resources: "
                          "[{key: k, value: 1}]}}\n"
                          "  attributes: {include: {<<: *idle}, actions: [{action: extract, key: "
                          "\"${env:ABSENT:-k}$$\", pattern: '(?P<a>.)'}]}\n"
                          "  frames: {drop: ['a*'], rename: [{pattern: (a), replacement: '\\1'}]}\n  "
                          "aggregate: {interval: 1m30s, max_size: 1MiB}\n"
                          "service: {pipelines: {profiles: {receivers: [jfr], processors: [filter, "
                          "attributes, frames, aggregate], exporters: [debug]}}}\n");
    glob_t files = {0};
    glob("config/*.yaml", 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct buffer yaml = {0};
        struct error err;
        /* Some need a variable or a file that is not here. */
        if (file_read(files.gl_pathv[i], MIB, &yaml, &err) && run_config(buffer_slice(&yaml)))
            seeds->add(seeds, buffer_slice(&yaml));
        buffer_free(&yaml);
    }
    globfree(&files);
}

static uint64_t run_viewer_parameters(struct slice input) {
    struct arena arena = {0};
    struct parameters own = {0}, base = {0};
    struct error err;
    bool ok = parameters_parse(input, &(struct parameter_rules){.topics = ~0U}, &arena, &own, &base, &err);
    selection_free(&own.selection);
    selection_free(&base.selection);
    arena_free(&arena);
    return ok ? (uint64_t)own.given << 32 | base.given | 1 : 0;
}

static void seed_viewer_parameters(struct seeds *seeds) {
    seeds_add_text(
        seeds, "service=shop&type=cpu,mine&from=1798000000&to=2027-01-01T00:00:00Z&count=true&include=a/b");
    seeds_add_text(seeds,
                   "endpoint=GET+%2F&slower_than=1s&base.slower_than=&base.faster_than=5ms&attribute=a%3Db");
    seeds_add_text(seeds, "trace=4bf92f3577b34da6a3ce929d0e0e4736&span=00f067aa0ba902b7&format=html&cells=9");
    seeds_add_text(seeds, "method=A%23b&pool=worker-*&stripe=1s,200ms,300ms&hide_idle=true");
}

const struct target small_targets[] = {
    {"multipart", run_multipart, seed_multipart, false},
    {"grpc", run_grpc, seed_grpc, false},
    {"compression", run_compression, seed_compression, false},
    {"short_texts", run_short_texts, seed_short_texts, false},
    {"viewer_parameters", run_viewer_parameters, seed_viewer_parameters, false},
    {"config", run_config, seed_config, false},
    {0},
};
