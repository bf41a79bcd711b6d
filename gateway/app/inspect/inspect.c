#include "app/inspect/inspect.h"

#include "app/analysis/output.h"
#include "app/cli/console.h"
#include "app/inspect/report.h"

#include <stdio.h>

#define MOST_PRODUCERS 16

static const char help[] =
    "Usage: profgate inspect [--json] FILE...\n"
    "\n"
    "Shows what each FILE holds: its producer, JVM, time range, profiles, events, settings, span\n"
    "labels and damage. It takes whatever `profgate convert` takes, and has the same exit codes.\n"
    "With --json it prints one line for each FILE, with an entry in \"chunks\" for each chunk.\n";

struct inspection {
    struct report report;
    bool as_json;
};

static bool note_producer(struct report *report, const struct jfr_description *chunk) {
    if (!chunk->producer || report->producers.count == MOST_PRODUCERS) return true;
    /* Only a run's first chunk has the version. */
    VECTOR_EACH(known, &report->producers) {
        if (slice_starts_with(*known, slice_of(chunk->producer)) &&
            slice_ends_with(*known, chunk->producer_version))
            return true;
    }
    const char *name = arena_printf(&report->contents.arena, "%s %.*s", chunk->producer,
                                    SLICE_ARGS(chunk->producer_version));
    return name && VECTOR_PUSH(&report->producers, slice_trim(slice_of(name)));
}

static bool note_chunk(struct inspection *inspection, const struct loaded *loaded) {
    struct report *report = &inspection->report;
    struct jfr_description chunk = {0};
    bool ok = contents_add_chunk(&report->contents, loaded->chunk, &chunk) && note_producer(report, &chunk);
    if (!report->chunk_count++) {
        report->major = chunk.major;
        report->minor = chunk.minor;
    }
    report->chunk_bytes += loaded->chunk.size;
    jfr_description_sort(&chunk);
    if (inspection->as_json) report_add_chunk_json(report, loaded, &chunk);
    jfr_description_free(&chunk);
    return ok;
}

static bool take(void *context, const struct loaded *loaded, struct error *err) {
    struct inspection *inspection = context;
    inspection->report.format = loaded->format;
    bool ok = contents_add_batch(&inspection->report.contents, loaded->batch) &&
              (!loaded->chunk.size || note_chunk(inspection, loaded));
    batch_release(loaded->batch);
    return ok || error_no_memory(err);
}

static void note_fault(void *context, const char *input, const struct error *err) {
    struct report *report = &((struct inspection *)context)->report;
    bool is_part = strcmp(input, report->file) != 0;
    const char *text =
        arena_printf(&report->contents.arena, "%s%s%s", is_part ? input : "", is_part ? ": " : "", err->text);
    report->contents.arena.failed |= !VECTOR_PUSH(&report->damage, slice_of(text));
    console_say("%s: %s", input, err->text);
}

static bool print_report(struct inspection *inspection, struct error *err) {
    struct buffer out = {0};
    jfr_description_sort(&inspection->report.contents.events);
    (inspection->as_json ? report_write_json : report_write_text)(&inspection->report, &out);
    bool ok = out.failed ? error_no_memory(err) : output_deliver(NULL, buffer_slice(&out), err);
    buffer_free(&out);
    return ok;
}

static enum exit_code inspect_one(const char *argument, bool as_json) {
    struct inspection inspection = {.report.file = strcmp(argument, "-") == 0 ? "stdin" : argument,
                                    .as_json = as_json};
    struct loader loader = {
        .jfr.kinds = PROFILE_KINDS_ALL, .take = take, .fault = note_fault, .context = &inspection};
    loader_read(&loader, argument);
    if (!loader.batches && !loader.faults) console_say("%s: holds no profile", inspection.report.file);
    if (!loader.stopped && loader.batches) loader.stopped = !print_report(&inspection, &loader.why_stopped);
    if (loader.stopped) console_say("%s", loader.why_stopped.text);
    loader_free(&loader);
    contents_free(&inspection.report.contents);
    VECTOR_FREE(&inspection.report.producers);
    VECTOR_FREE(&inspection.report.damage);
    buffer_free(&inspection.report.chunks_json);
    return loader.stopped || !loader.batches ? EXIT_NOTHING_USABLE
           : loader.faults                   ? EXIT_DAMAGED
                                             : EXIT_ALL_READ;
}

int inspect_command(int argc, char **argv) {
    bool as_json = false, only_files = false;
    int files = 0;
    for (int i = 1; i < argc; i++) {
        if (only_files || argv[i][0] != '-' || !argv[i][1]) {
            argv[files++] = argv[i];
        } else if (strcmp(argv[i], "--json") == 0) {
            as_json = true;
        } else if (strcmp(argv[i], "--") == 0) {
            only_files = true;
        } else if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(help, stdout);
            return EXIT_ALL_READ;
        } else {
            console_say("unknown option %s; inspect takes only --json", argv[i]);
            return EXIT_WRONG_USAGE;
        }
    }
    if (!files) {
        console_say("name a file to inspect, or - for stdin (see `profgate inspect --help`)");
        return EXIT_WRONG_USAGE;
    }
    bool any_read = false, any_fault = false;
    for (int i = 0; i < files; i++) {
        struct error ignored;
        if (any_read && !as_json) output_deliver(NULL, SLICE("\n"), &ignored);
        enum exit_code code = inspect_one(argv[i], as_json);
        any_read |= code != EXIT_NOTHING_USABLE;
        any_fault |= code != EXIT_ALL_READ;
    }
    return !any_read ? EXIT_NOTHING_USABLE : any_fault ? EXIT_DAMAGED : EXIT_ALL_READ;
}
