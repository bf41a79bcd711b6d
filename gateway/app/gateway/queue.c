/* `profgate queue`: what waits on disk, and another try for the dead letters. It works beside a running
 * gateway. */
#include "pipeline/delivery/queue.h"
#include "app/gateway/commands.h"
#include "app/gateway/configuration.h"
#include "base/text.h"
#include "pipeline/runtime/state.h"
#include "pipeline/storage/dead_letters.h"
#include "pipeline/storage/storage.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const char usage[] =
    "Usage: profgate queue list|replay [--config FILE] [--set KEY=VALUE]... [--exporter ID]\n\n"
    "  list    Shows what the durable queues hold, and each dead letter with its reason.\n"
    "  replay  Sends each dead letter once through its exporter, as that is configured now, and\n"
    "          removes those that the backend takes. Exits with 1 if any is "
    "left.\n\n" CONFIGURATION_OPTIONS_HELP "  --exporter ID    Only this exporter's.\n";

struct backlog {
    const char *owner;
    int64_t kind, oldest_ns;
    size_t records, bytes;
};

struct connection {
    struct instance *exporter;
    void *sender;
};

struct session {
    struct graph *graph;
    const char *only;
    struct arena arena;
    struct buffer out;
    VECTOR(struct backlog) backlogs;
    VECTOR(struct connection) connections;
    int cancel_fd;
    size_t letters, failures;
    bool has_folder;
    void (*handle)(struct session *session, const char *path, const struct dead_letter *letter);
};

static void complain(struct session *session, const char *text) {
    struct buffer line = {0};
    text_append_printable(&line, slice_of(text));
    fprintf(stderr, "profgate: %s\n", buffer_terminate(&line));
    buffer_free(&line);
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

static struct connection *connection_to(struct session *session, struct slice id, struct error *err) {
    VECTOR_EACH(connection, &session->connections)
        if (slice_is(id, connection->exporter->component.id)) return connection;
    const char *name = arena_text(&session->arena, id);
    const struct slot *slot = name ? graph_find(session->graph, COMPONENT_EXPORTER, name, "") : NULL;
    if (!slot) {
        error_set(err, ERROR_INPUT, "no pipeline has the exporter \"%.*s\"", SLICE_ARGS(id));
        return NULL;
    }
    struct connection connection = {.exporter = slot->instance};
    const struct exporter_ops *ops = slot->instance->component.type->exporter;
    slot->instance->component.signals = slot->signals;
    if (!start_exporter(slot->instance, err)) return NULL;
    if (!VECTOR_RESERVE(&session->connections, 1) ||
        (ops->sender_new &&
         !(connection.sender = ops->sender_new(&slot->instance->component, session->cancel_fd)))) {
        error_no_memory(err);
        return NULL;
    }
    session->connections.items[session->connections.count] = connection;
    return &session->connections.items[session->connections.count++];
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
    struct connection *connection = letter->record.kind == RECORD_EXPORT
                                        ? connection_to(session, letter->record.owner, &result.why)
                                        : NULL;
    struct export_request outgoing;
    if (connection && export_request_from_record(&letter->record, &outgoing, &result.why)) {
        struct component *exporter = &connection->exporter->component;
        outgoing.body = &(struct blob){.references = 1, .bytes = letter->record.body};
        result.status = SEND_OK;
        exporter->type->exporter->send(exporter, connection->sender, &outgoing, &result);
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
    VECTOR_EACH(connection, &session->connections) {
        const struct exporter_ops *ops = connection->exporter->component.type->exporter;
        if (connection->sender && ops->sender_free) ops->sender_free(connection->sender);
    }
    VECTOR_FREE(&session->connections);
    VECTOR_FREE(&session->backlogs);
    arena_free(&session->arena);
    graph_free(session->graph);
    close(session->cancel_fd);
}

int queue_command(int argc, char **argv) {
    bool replays = argc > 1 && !strcmp(argv[1], "replay"),
         named = replays || (argc > 1 && !strcmp(argv[1], "list"));
    if (argc > 1 && !named && argv[1][0] != '-') {
        fputs(usage, stderr);
        return EXIT_WRONG_USAGE;
    }
    struct session session = {.handle = replays ? replay_letter : list_letter};
    const struct command_option options[] = {{"--exporter", &session.only}, {0}};
    struct configuration configuration = {.may_be_built_in = true};
    int exit_code;
    if (!configuration_from_arguments(&configuration, argc - named, argv + named, usage, options, &exit_code))
        return exit_code;
    if (!(session.graph = configuration_load(&configuration, LOAD_TO_READ))) return EXIT_FAILURE;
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
    return print_and_free(&session.out) || session.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
