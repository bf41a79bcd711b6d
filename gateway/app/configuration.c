#include "app/configuration.h"

#include "app/registry.h"
#include "base/file.h"

#include <stdio.h>
#include <unistd.h>

struct argument {
    struct slice name;
    const char *value; /* NULL if it is missing. */
};

/* `--name value` or `--name=value`. */
static struct argument next_argument(const struct configuration *configuration, int *position) {
    const char *text = configuration->argv[(*position)++], *equals = strchr(text, '=');
    if (equals) return (struct argument){slice_from(text, (size_t)(equals - text)), equals + 1};
    return (struct argument){slice_of(text),
                             *position < configuration->argc ? configuration->argv[(*position)++] : NULL};
}

static bool complain(const char *usage, const char *text, struct slice name, const char *hint) {
    fprintf(stderr, "profgate: %s%.*s%s\n%.*s\n", text, SLICE_ARGS(name), hint, (int)strcspn(usage, "\n"),
            usage);
    return false;
}

bool configuration_from_arguments(struct configuration *configuration, int argc, char **argv,
                                  const char *usage, const struct command_option *extra, int *exit_code) {
    *configuration = (struct configuration){argc, argv};
    *exit_code = EXIT_USAGE;
    bool has_file = false;
    for (int position = 1; position < argc;) {
        struct guess guess = {.typed = argv[position]};
        struct argument argument = next_argument(configuration, &position);
        if (slice_is(argument.name, "--help") || slice_is(argument.name, "-h")) {
            fputs(usage, stdout);
            return *exit_code = EXIT_SUCCESS, false;
        }
        has_file |= slice_is(argument.name, "--config");
        bool known = slice_is(argument.name, "--config") || slice_is(argument.name, "--set");
        guess_offer(&guess, "--config");
        guess_offer(&guess, "--set");
        for (const struct command_option *option = extra; option && option->name; option++) {
            guess_offer(&guess, option->name);
            if (slice_is(argument.name, option->name)) known = true, *option->value = argument.value;
        }
        if (guess.typed[0] != '-')
            return complain(usage, "unexpected argument ", argument.name, "; a file goes after --config");
        if (!known) return complain(usage, "unknown option ", argument.name, guess_text(&guess));
        if (!argument.value) return complain(usage, "", argument.name, " needs a value");
    }
    return has_file || complain(usage, "", SLICE("--config"), " is missing");
}

static bool add_all(const struct configuration *configuration, const char *option,
                    struct document *document) {
    bool ok = true;
    for (int position = 1; position < configuration->argc;) {
        struct argument argument = next_argument(configuration, &position);
        if (!slice_is(argument.name, option)) continue;
        if (strcmp(option, "--set") == 0)
            ok &= document_add_assignment(document, argument.value);
        else /* The Collector also takes file:PATH. */
            ok &= document_add_file(document, argument.value + (strncmp(argument.value, "file:", 5) ? 0 : 5));
    }
    return ok;
}

static void report(const char *lines, enum log_level level, bool in_log) {
    for (struct slice rest = slice_of(lines); rest.size;) {
        struct slice line = slice_split(&rest, '\n');
        if (in_log)
            log_write(NULL, level, NULL, "%.*s", SLICE_ARGS(line));
        else
            fprintf(stderr, "%s%.*s\n", level == LOG_LEVEL_WARN ? "warning: " : "", SLICE_ARGS(line));
    }
}

struct graph *configuration_load(const struct configuration *configuration, enum load_purpose purpose) {
    struct document document = {0};
    struct graph *graph = NULL;
    if (add_all(configuration, "--config", &document) && add_all(configuration, "--set", &document)) {
        document_expand(&document);
        graph = graph_build(&registry, &document);
    }
    bool starts = graph && purpose == LOAD_TO_START;
    if (starts) service_configure_log(&graph->service);
    report(buffer_terminate(&document.warnings), LOG_LEVEL_WARN, starts || purpose == LOAD_TO_RELOAD);
    report(document_problems(&document), LOG_LEVEL_ERROR, purpose == LOAD_TO_RELOAD);
    document_free(&document);
    return graph;
}

int print_and_free(struct buffer *text) {
    struct error err;
    bool ok = text->failed ? error_no_memory(&err) : file_write_all(STDOUT_FILENO, buffer_slice(text), &err);
    if (!ok) fprintf(stderr, "profgate: %s\n", err.text);
    buffer_free(text);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
