#include "app/analysis/page_findings.h"

#include "answers/ask.h"
#include "app/cli/console.h"
#include "app/recordings/scratch_store.h"

#include <sys/stat.h>

#define MOST_FINDINGS 10

static bool is_pipe(const char *path) {
    struct stat file;
    return !strcmp(path, "-") || stat(path, &file) || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode));
}

static bool check_inputs(const struct file_dataset *files, struct error *err) {
    bool has_pipe = files->spans_path && is_pipe(files->spans_path);
    for (size_t i = 0; i < files->input_count; i++) has_pipe |= is_pipe(files->inputs[i]);
    return !has_pipe || error_set(err, ERROR_INPUT, "a pipe cannot be read twice; convert it from a file");
}

static struct store_reader *read_again(const struct file_dataset *files, struct error *err) {
    struct file_dataset again = {.inputs = files->inputs,
                                 .input_count = files->input_count,
                                 .label_snapshot_path = files->label_snapshot_path,
                                 .spans_path = files->spans_path,
                                 .resource = files->resource ? resource_retain(files->resource) : NULL,
                                 .raw_names = files->raw_names};
    bool ok = true;
    VECTOR_EACH(path, &files->perf_map_paths.list) ok = ok && VECTOR_PUSH(&again.perf_map_paths.list, *path);
    if (!ok) error_no_memory(err);
    /* Any damage has been said once. */
    console_mute(true);
    struct store_reader *reader =
        ok ? scratch_store_load(&again, files->collection.selection.service, err) : NULL;
    console_mute(false);
    file_dataset_free(&again);
    return reader;
}

static bool explain(const struct file_dataset *files, struct buffer *out, struct error *err) {
    const struct selection *given = &files->collection.selection;
    struct selection selection = selection_of_service(SLICE(""), given->service);
    selection.from = given->from;
    selection.to = given->to;
    /* The page may go to someone else, so its commands name no path of this machine. */
    struct question question = {read_again(files, err), &selection, "FILE", .is_of_recordings = true,
                                .limit = MOST_FINDINGS};
    bool ok = question.reader && ask_explain(&question, (struct report){out, REPORT_JSON}, true, err) &&
              question_check(&question, err);
    question_free(&question);
    store_reader_close(question.reader);
    selection_free(&selection);
    return ok;
}

void page_findings_write(const struct file_dataset *files, struct buffer *out) {
    struct error err;
    json_open(out, NULL, '{');
    if (!check_inputs(files, &err) || !explain(files, out, &err)) {
        console_say("the page has no findings: %s", err.text);
        out->size = 0;
        json_open(out, NULL, '{');
        json_text(out, "error", slice_of(err.text));
    }
    json_close(out, '}');
}
