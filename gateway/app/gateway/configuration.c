#include "app/gateway/configuration.h"

#include "app/registry.h"
#include "base/hash.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define AT(field) offsetof(struct configuration, field)

const struct parameter configuration_parameters[] = {
    {"config", "FILE", parse_strings, AT(files),
     .help = "A YAML file. Several are merged, and the later wins."},
    {"set", "KEY=VALUE", parse_strings, AT(assignments),
     .help = "Overrides one setting: --set processors.correlate.wait=30s"},
    {"max-yaml-depth", "N", parse_count, AT(most_depth), "How deep a file may be nested (64).",
     .max = DOCUMENT_HIGHEST_DEPTH},
    {"max-yaml-values", "N", parse_count, AT(most_values),
     "How many values it may have, with aliases written out (100000).", .max = INT32_MAX},
    {0},
};

bool configuration_parse(struct configuration *configuration, struct command_line *line,
                         const struct parameter_group *own, int argc, char **argv) {
    struct parameter_group groups[3] = {{"Options:", configuration_parameters, configuration}};
    if (own) groups[1] = *own;
    line->groups = groups;
    bool is_parsed = command_line_parse(line, argc, argv);
    line->groups = NULL;
    if (!is_parsed || !line->operand_count) return is_parsed;
    return command_line_refuse(line, "unexpected argument %s; a file goes after --config", line->operands[0]);
}

void configuration_free(struct configuration *configuration) {
    VECTOR_FREE(&configuration->files.list);
    VECTOR_FREE(&configuration->assignments.list);
    buffer_free(&configuration->busy.keys);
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
    VECTOR_EACH(argument, &configuration->files.list) {
        struct stat file;
        if (stat(file_path(*argument), &file) || !S_ISREG(file.st_mode)) {
            graph->files_hash = hash_stable(SLICE("a pipe"), graph->files_hash);
            continue;
        }
        int64_t edition[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
        graph->files_hash = hash_of_path(file_path(*argument), graph->files_hash);
        graph->edition_hash = hash_stable(slice_from(edition, sizeof edition), graph->edition_hash);
    }
}

static bool add_sources(const struct configuration *configuration, struct document *document) {
    bool ok = configuration->files.list.count || built_in_add(document);
    VECTOR_EACH(argument, &configuration->files.list) ok &= document_add_file(document, file_path(*argument));
    if (!ok) return false;
    VECTOR_EACH(assignment, &configuration->assignments.list)
        ok &= document_add_assignment(document, *assignment);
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
    struct document document = {.most_depth = (size_t)configuration->most_depth,
                                .most_nodes = (size_t)configuration->most_values};
    struct graph *graph = NULL;
    if (add_sources(configuration, &document)) {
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

struct graph *configuration_of_viewer(const char *store_path, const char *endpoint) {
    struct document document = {0};
    struct graph *graph =
        built_in_add_viewer(&document, endpoint) ? graph_build_extensions(&registry, &document) : NULL;
    if (graph) {
        graph->shown_store = store_path;
        service_configure_log(&graph->service);
    }
    report(document_problems(&document), LOG_LEVEL_ERROR, false);
    document_free(&document);
    return graph;
}
