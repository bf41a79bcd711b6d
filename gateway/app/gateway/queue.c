/* `profgate queue`: what waits on disk, and another try for the dead letters. It works beside a running
 * gateway. */
#include "pipeline/delivery/queue.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/gateway/configuration.h"
#include "base/text.h"
#include "pipeline/runtime/state.h"
#include "pipeline/storage/dead_letters.h"
#include "pipeline/storage/storage.h"

#include <assert.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const char usage[] =
    "Usage: profgate queue list|replay [--config FILE] [--set KEY=VALUE]... [--exporter ID]\n\n"
    "  list    Shows what the durable queues hold, and each dead letter with its reason.\n"
    "  replay  Sends each dead letter once through its exporter, as that is configured now, and\n"
    "          removes those that the backend takes. Exits with 1 if any is left.\n";

static const struct parameter parameters[] = {
    {"exporter", "ID", parse_string, .help = "Only this exporter's."},
    {0},
};

struct backlog {
    const char *owner;
    int64_t kind, oldest_ns;
    size_t records, bytes;
};

struct replay_sender {
    struct instance *exporter;
    void *sender;
};

struct session {
    struct graph *graph;
    const char *only;
    struct arena arena;
    struct buffer out;
    VECTOR(struct backlog) backlogs;
    VECTOR(struct replay_sender) senders;
    int cancel_fd;
    size_t letters, failures;
    bool has_folder;
    void (*handle)(struct session *session, const char *path, const struct dead_letter *letter);
};

static void complain(struct session *session, const char *text) {
    console_say("%s", text);
    session->failures++;
}

static bool count_record(void *context, const struct record *record, struct error *err) {
    struct session *session = context;
    if (session->only && !slice_is(record->owner, session->only)) return true;
    VECTOR_EACH(backlog, &session->backlogs) {
        if (backlog->kind != record->kind || !slice_is(record->owner, backlog->owner)) continue;
        backlog->records++;
        backlog->bytes += record_size(record);
        return true;
    }
    struct backlog first = {arena_text(&session->arena, record->owner), record->kind, record->stored_ns, 1,
                            record_size(record)};
    return (first.owner && VECTOR_PUSH(&session->backlogs, first)) || error_no_memory(err);
}

static void list_storage(struct session *session, const char *directory) {
    const char *path = arena_printf(&session->arena, "%s/" QUEUE_FILE_NAME, directory);
    if (!path || access(path, F_OK)) return;
    struct error err;
    struct queue_file *file = queue_file_inspect(path, &err);
    session->backlogs.count = 0;
    if (!file || !queue_file_list(file, (struct record_visitor){count_record, session}, &err)) {
        error_wrap(&err, "%s", path);
        complain(session, err.text);
    }
    queue_file_close(file);
    buffer_printf(&session->out, "%s%s\n", path, file && !session->backlogs.count ? ": empty" : "");
    VECTOR_EACH(backlog, &session->backlogs) {
        buffer_text(&session->out, backlog->kind == RECORD_EXPORT ? "  queued for " : "  journaled from ");
        text_append_printable(&session->out, slice_of(backlog->owner));
        buffer_printf(&session->out, ": %zu requests, %s, since %s\n", backlog->records,
                      size_text(backlog->bytes).text, time_text(backlog->oldest_ns).text);
    }
}

static void list_letter(struct session *session, const char *path, const struct dead_letter *letter) {
    const struct record *record = &letter->record;
    struct buffer line = {0};
    buffer_printf(&line, "  %s %.*s: ", time_text(record->stored_ns).text, SLICE_ARGS(record->owner));
    if (record->kind == RECORD_EXPORT)
        buffer_printf(&line, "%" PRId64 " %s, ", record->items,
                      item_kind_name((enum item_kind)record->item_kind));
    buffer_text(&line, size_text(record->body.size).text);
    if (record->tenant.size) buffer_printf(&line, ", tenant %.*s", SLICE_ARGS(record->tenant));
    buffer_printf(&line, ": %.*s", SLICE_ARGS(letter->reason));
    buffer_printf(&session->out, "%s\n", path);
    text_append_printable(&session->out, buffer_slice(&line));
    buffer_byte(&session->out, '\n');
    buffer_free(&line);
}

/* Its storage is left to the gateway that may be running. */
static bool start_exporter(struct instance *exporter, struct error *err) {
    const char *storage = exporter->delivery->queue.storage;
    VECTOR_EACH(extension, &exporter->extensions)
        if (!(*extension)->running && !(storage && !strcmp((*extension)->component.id, storage)) &&
            !instance_start(*extension, err))
            return false;
    return exporter->running || instance_start(exporter, err);
}

static bool find_sender(struct session *session, struct slice id, struct replay_sender *found,
                        struct error *err) {
    VECTOR_EACH(known, &session->senders) {
        *found = *known;
        if (slice_is(id, known->exporter->component.id)) return true;
    }
    const char *name = arena_text(&session->arena, id);
    const struct slot *slot = name ? graph_find(session->graph, COMPONENT_EXPORTER, name, "") : NULL;
    if (!slot) return error_set(err, ERROR_INPUT, "no pipeline has the exporter \"%.*s\"", SLICE_ARGS(id));
    *found = (struct replay_sender){.exporter = slot->instance};
    const struct exporter_ops *ops = slot->instance->component.type->exporter;
    slot->instance->component.signals = slot->signals;
    if (!start_exporter(slot->instance, err)) return false;
    if (!VECTOR_RESERVE(&session->senders, 1)) return error_no_memory(err);
    if (ops->sender_new) found->sender = ops->sender_new(&slot->instance->component, session->cancel_fd);
    if (ops->sender_new && !found->sender) return error_no_memory(err);
    session->senders.items[session->senders.count++] = *found;
    return true;
}

/* Pieces that the backend refused take the place of their letter. False if one could not be kept. */
static bool keep_refused_pieces(struct session *session, const char *path, const struct dead_letter *letter,
                                struct send_result *result) {
    const char *folder =
        arena_text(&session->arena, slice_head(slice_of(path), slice_find_last(slice_of(path), '/')));
    struct error refusal = result->why;
    bool ok = folder || error_no_memory(&result->why);
    VECTOR_EACH(piece, &result->refused) {
        struct dead_letter rest = {letter->record, slice_of(refusal.text)};
        rest.record.items = (int64_t)piece->items;
        rest.record.body = piece->body->bytes;
        size_t removed;
        ok = ok && dead_letters_add(folder, SIZE_MAX, &rest, &removed, &result->why);
    }
    return ok;
}

static void replay_letter(struct session *session, const char *path, const struct dead_letter *letter) {
    struct send_result result = {.status = SEND_RETRY};
    error_set(&result.why, ERROR_INPUT, "a receiver could not read this, so no exporter can send it");
    struct replay_sender replayer = {0};
    struct export_request request;
    if (letter->record.kind == RECORD_EXPORT &&
        find_sender(session, letter->record.owner, &replayer, &result.why) &&
        export_request_from_record(&letter->record, &request, &result.why)) {
        assert(replayer.exporter);
        struct component *exporter = &replayer.exporter->component;
        request.body = &(struct blob){.references = 1, .bytes = letter->record.body};
        result.status = SEND_OK;
        exporter->type->exporter->send(exporter, replayer.sender, &request, &result);
    }
    bool taken = result.status == SEND_OK || result.status == SEND_PARTIAL;
    if (result.status == SEND_PARTIAL)
        log_warn(NULL, "%s: the backend rejected %" PRIu64 " items: %s", path, result.rejected,
                 result.why.text);
    taken = taken && keep_refused_pieces(session, path, letter, &result);
    if (taken && unlink(path)) taken = error_errno(&result.why, "it was sent, but cannot be removed");
    if (taken && result.refused.count)
        taken = error_wrap(&result.why, "what was refused of it is a new letter");
    send_result_free(&result);
    if (taken) return;
    error_wrap(&result.why, "%s", path);
    complain(session, result.why.text);
}

static void visit_letter(void *context, const char *path) {
    struct session *session = context;
    struct buffer bytes = {0};
    struct dead_letter letter;
    struct export_request checked;
    struct error err;
    if (!dead_letter_read(path, &bytes, &letter, &err) ||
        !export_request_from_record(&letter.record, &checked, &err)) {
        session->letters++;
        complain(session, err.text);
    } else if (!session->only || slice_is(letter.record.owner, session->only)) {
        session->letters++;
        session->handle(session, path, &letter);
    }
    buffer_free(&bytes);
}

static void visit_folder(struct session *session, const char *folder) {
    struct error err;
    if (!(folder ? dead_letters_each(folder, visit_letter, session, &err) : error_no_memory(&err)))
        complain(session, err.text);
}

static void visit_storage(void *context, const char *directory) {
    struct session *session = context;
    if (session->handle == list_letter) list_storage(session, directory);
    if (!session->graph->service.dead_letters.directory)
        visit_folder(session, arena_printf(&session->arena, "%s/" DEAD_LETTERS_FOLDER_NAME, directory));
    session->has_folder = true;
}

static void visit_all(struct session *session) {
    VECTOR_EACH(slot, &session->graph->slots) {
        const struct component *component = &(*slot)->instance->component;
        if (strcmp(component->type->name, "file_storage") == 0)
            visit_storage(session, ((const struct storage_settings *)component->settings)->directory);
    }
    struct state_identity identity = state_identity_of(session->graph);
    struct error err;
    bool is_listed = state_folder_each(&identity, visit_storage, session, &err);
    const char *own_folder = session->graph->service.dead_letters.directory;
    if (own_folder) visit_folder(session, own_folder);
    session->has_folder |= own_folder != NULL;
    if (!is_listed && !session->has_folder) complain(session, err.text);
}

static void session_free(struct session *session) {
    VECTOR_EACH(replayer, &session->senders) {
        const struct exporter_ops *ops = replayer->exporter->component.type->exporter;
        if (replayer->sender && ops->sender_free) ops->sender_free(replayer->sender);
    }
    VECTOR_FREE(&session->senders);
    VECTOR_FREE(&session->backlogs);
    arena_free(&session->arena);
    graph_free(session->graph);
    close(session->cancel_fd);
}

int queue_command(int argc, char **argv) {
    bool replays = argc > 1 && !strcmp(argv[1], "replay"),
         named = replays || (argc > 1 && !strcmp(argv[1], "list"));
    struct session session = {.handle = replays ? replay_letter : list_letter};
    struct configuration configuration = {0};
    struct command_line line = {.usage = usage};
    struct parameter_group own = {NULL, parameters, &session.only};
    bool is_parsed = configuration_parse(&configuration, &line, &own, argc - named, argv + named);
    if (is_parsed) session.graph = configuration_load(&configuration, LOAD_TO_READ);
    configuration_free(&configuration);
    if (!session.graph) return is_parsed ? EXIT_FAILURE : (int)line.exit_code;
    signal(SIGPIPE, SIG_IGN);
    session.cancel_fd = eventfd(0, EFD_CLOEXEC);
    visit_all(&session);
    if (!session.has_folder)
        complain(&session, "this configuration has nothing on disk; run this as the gateway's user, and with "
                           "its STATE_DIRECTORY if it has one");
    else if (replays)
        buffer_printf(&session.out, "Sent %zu of %zu dead letters.\n",
                      session.letters - MIN(session.letters, session.failures), session.letters);
    else
        buffer_printf(&session.out, "%zu dead letter%s.\n", session.letters, session.letters == 1 ? "" : "s");
    session_free(&session);
    return console_deliver(NULL, &session.out) != EXIT_ALL_READ || session.failures ? EXIT_FAILURE
                                                                                    : EXIT_SUCCESS;
}
