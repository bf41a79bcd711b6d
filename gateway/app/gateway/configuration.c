#include "app/gateway/configuration.h"

#include "app/registry.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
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

static bool read_limit(const char *text, int64_t highest, size_t *limit) {
    int64_t number;
    if (!text) return true;
    if (!text_parse_integer(slice_of(text), &number) || number < 1 || number > highest) return false;
    *limit = (size_t)number;
    return true;
}

static bool take_option(const struct command_option *options, struct argument argument, struct guess *guess) {
    bool known = false;
    for (const struct command_option *option = options; option && option->name; option++) {
        guess_offer(guess, option->name);
        if (slice_is(argument.name, option->name)) known = true, *option->value = argument.value;
    }
    return known;
}

bool configuration_from_arguments(struct configuration *configuration, int argc, char **argv,
                                  const char *usage, const struct command_option *extra, int *exit_code) {
    configuration->argc = argc;
    configuration->argv = argv;
    *exit_code = EXIT_WRONG_USAGE;
    const char *file = NULL, *assignment, *depth = NULL, *values = NULL;
    const struct command_option common[] = {{"--config", &file},
                                            {"--set", &assignment},
                                            {"--max-yaml-depth", &depth},
                                            {"--max-yaml-values", &values},
                                            {0}};
    for (int position = 1; position < argc;) {
        struct guess guess = {.typed = argv[position]};
        struct argument argument = next_argument(configuration, &position);
        if (slice_is(argument.name, "--help") || slice_is(argument.name, "-h")) {
            fputs(usage, stdout);
            *exit_code = EXIT_SUCCESS;
            return false;
        }
        bool known = take_option(common, argument, &guess) || take_option(extra, argument, &guess);
        if (guess.typed[0] != '-')
            return complain(usage, "unexpected argument ", argument.name, "; a file goes after --config");
        if (!known) return complain(usage, "unknown option ", argument.name, guess_text(&guess));
        if (!argument.value) return complain(usage, "", argument.name, " needs a value");
    }
    if (!read_limit(depth, DOCUMENT_HIGHEST_DEPTH, &configuration->most_depth))
        return complain(usage, "", SLICE("--max-yaml-depth"),
                        " takes a number from 1 to " DIGITS_OF(DOCUMENT_HIGHEST_DEPTH));
    if (!read_limit(values, INT32_MAX, &configuration->most_values))
        return complain(usage, "", SLICE("--max-yaml-values"), " takes a number from 1 to 2147483647");
    configuration->is_built_in = !file;
    return file || configuration->may_be_built_in || complain(usage, "", SLICE("--config"), " is missing");
}

/* The Collector also takes file:PATH. */
static const char *file_path(const char *argument) {
    return argument + (strncmp(argument, "file:", 5) ? 0 : 5);
}

/* The file's own name is not resolved, since Kubernetes and others swap a link there at each edit. */
static uint64_t hash_of_path(const char *path, uint64_t seed) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[PATH_MAX], resolved[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    return hash_stable(slice_of(name),
                       hash_stable(slice_of(realpath(folder, resolved) ? resolved : folder), seed));
}

/* By these, a gateway finds its state folder again. A pipe has no name of its own. */
static void identify_files(const struct configuration *configuration, struct graph *graph) {
    for (int position = 1; position < configuration->argc;) {
        struct argument argument = next_argument(configuration, &position);
        struct stat file;
        if (!slice_is(argument.name, "--config")) continue;
        if (stat(file_path(argument.value), &file) || !S_ISREG(file.st_mode)) {
            graph->files_hash = hash_stable(SLICE("a pipe"), graph->files_hash);
            continue;
        }
        int64_t edition[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
        graph->files_hash = hash_of_path(file_path(argument.value), graph->files_hash);
        graph->edition_hash = hash_stable(slice_from(edition, sizeof edition), graph->edition_hash);
    }
}

static bool add_all(const struct configuration *configuration, const char *option,
                    struct document *document) {
    bool ok = true;
    for (int position = 1; position < configuration->argc;) {
        struct argument argument = next_argument(configuration, &position);
        if (!slice_is(argument.name, option)) continue;
        if (strcmp(option, "--set") == 0)
            ok &= document_add_assignment(document, argument.value);
        else
            ok &= document_add_file(document, file_path(argument.value));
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
    struct document document = {.most_depth = configuration->most_depth,
                                .most_nodes = configuration->most_values};
    struct graph *graph = NULL;
    if ((configuration->is_built_in ? built_in_add(&document)
                                    : add_all(configuration, "--config", &document)) &&
        add_all(configuration, "--set", &document)) {
        document_expand(&document);
        built_in_turn_off(&document, &configuration->busy);
        graph = graph_build(&registry, &document);
    }
    if (graph) identify_files(configuration, graph);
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
