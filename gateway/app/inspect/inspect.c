#include "app/cli/commands.h"

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "app/inspect/report.h"

#define MOST_PRODUCERS 16

static const char usage[] =
    "Usage: profgate inspect [--json] FILE...\n"
    "\n"
    "Shows what each FILE holds: its producer, JVM, time range, profiles, events, settings, span\n"
    "labels and damage. It takes whatever `profgate convert` takes, and has the same exit codes.\n";

static const struct parameter parameters[] = {
    {"json", NULL, parse_switch,
     .help = "Prints one line for each FILE, with an entry in \"chunks\" for each chunk."},
    {0},
};

static bool note_producer(struct inspection *report, const struct jfr_description *chunk) {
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

static bool note_chunk(struct inspection *report, const struct loaded *loaded) {
    struct jfr_description chunk = {0};
    bool ok = contents_add_chunk(&report->contents, loaded->chunk, &chunk) && note_producer(report, &chunk);
    if (!report->chunk_count++) {
        report->major = chunk.major;
        report->minor = chunk.minor;
    }
    report->chunk_bytes += loaded->chunk.size;
    jfr_description_sort(&chunk);
    if (report->as_json) report_add_chunk_json(report, loaded, &chunk);
    jfr_description_free(&chunk);
    return ok;
}

static bool take(void *context, const struct loaded *loaded, struct error *err) {
    struct inspection *report = context;
    report->format = loaded->format;
    bool ok = contents_add_batch(&report->contents, loaded->batch) &&
              (!loaded->chunk.size || note_chunk(report, loaded));
    batch_release(loaded->batch);
    return ok || error_no_memory(err);
}

static void note_fault(void *context, const char *input, const struct error *err) {
    struct inspection *report = context;
    bool is_part = strcmp(input, report->file) != 0;
    const char *text =
        arena_printf(&report->contents.arena, "%s%s%s", is_part ? input : "", is_part ? ": " : "", err->text);
    report->contents.arena.failed |= !VECTOR_PUSH(&report->damage, slice_of(text));
}

static bool print_report(struct inspection *report, bool follows_another) {
    struct buffer out = {0};
    jfr_description_sort(&report->contents.events);
    if (report->as_json) {
        report_write_json(report, &out);
    } else {
        if (follows_another) buffer_byte(&out, '\n');
        report_write_text(report, &out);
    }
    return console_deliver(NULL, &out) == EXIT_ALL_READ;
}

static enum exit_code inspect_one(const char *argument, bool as_json, bool follows_another) {
    struct inspection report = {.file = strcmp(argument, "-") == 0 ? "stdin" : argument, .as_json = as_json};
    struct loader loader = {
        .jfr.kinds = PROFILE_KINDS_ALL, .take = take, .fault = note_fault, .context = &report};
    loader_read(&loader, argument);
    if (!loader.batches && !loader.faults) console_say("%s: holds no profile", report.file);
    if (loader.stopped) console_say("%s", loader.why_stopped.text);
    bool is_reported = !loader.stopped && loader.batches && print_report(&report, follows_another);
    loader_free(&loader);
    contents_free(&report.contents);
    VECTOR_FREE(&report.producers);
    VECTOR_FREE(&report.damage);
    buffer_free(&report.chunks_json);
    if (!is_reported) return EXIT_NOTHING_USABLE;
    return loader.faults ? EXIT_DAMAGED : EXIT_ALL_READ;
}

int inspect_command(int argc, char **argv) {
    bool as_json = false;
    struct command_line line = {
        usage, .groups = (struct parameter_group[]){{"Options:", parameters, &as_json}, {0}}};
    if (!command_line_parse(&line, argc, argv)) return (int)line.exit_code;
    if (!line.operand_count) {
        command_line_refuse(&line, "name a file to inspect, or - for stdin");
        return EXIT_WRONG_USAGE;
    }
    bool any_read = false, any_fault = false;
    for (size_t i = 0; i < line.operand_count; i++) {
        enum exit_code code = inspect_one(line.operands[i], as_json, any_read);
        any_read |= code != EXIT_NOTHING_USABLE;
        any_fault |= code != EXIT_ALL_READ;
    }
    if (!any_read) return EXIT_NOTHING_USABLE;
    return any_fault ? EXIT_DAMAGED : EXIT_ALL_READ;
}
