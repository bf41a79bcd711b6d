#include "pipeline/storage/state_folder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/vector.h"
#include "pipeline/storage/queue_folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK_NAME "owner"
#define MARK_MAGIC "profgate state 1\n" /* Then the identity's four numbers, a line each. */
#define LONGEST_MARK 256
#define LONGEST_ROOT (PATH_MAX - 256) /* Leaves room for the names below it. */
#define CLAIM_WAIT_NS (5 * NS_PER_S)  /* For other gateways that are starting at the same moment. */

struct folder_candidate {
    int64_t number;
    struct state_identity identity;
    unsigned fit;
    bool is_same_gateway;
};

struct folder_survey {
    char root[LONGEST_ROOT];
    VECTOR(struct folder_candidate) candidates; /* The best first. */
    int64_t highest_number;
};

/* As systemd and the XDG base directory specification have it. */
static bool find_root(char root[LONGEST_ROOT], struct error *err) {
    const char *own = getenv("STATE_DIRECTORY"), *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(getuid());
    if (user) home = user->pw_dir;
    int size;
    if (own && *own)
        size = snprintf(root, LONGEST_ROOT, "%.*s/queues", (int)strcspn(own, ":"), own);
    else if (state && *state == '/')
        size = snprintf(root, LONGEST_ROOT, "%s/profgate/queues", state);
    else if (home && *home)
        size = snprintf(root, LONGEST_ROOT, "%s/.local/state/profgate/queues", home);
    else
        return error_set(err, ERROR_INPUT, "this user has no home folder");
    return size < LONGEST_ROOT || error_set(err, ERROR_INPUT, "the path %.60s... is too long", root);
}

static void path_of(const struct folder_survey *survey, int64_t number, const char *suffix,
                    char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%" PRId64 "%s", survey->root, number, suffix);
}

bool state_folder_mark(const char *path, const struct state_identity *identity, struct error *err) {
    char mark_path[PATH_MAX + sizeof MARK_NAME], text[LONGEST_MARK];
    snprintf(mark_path, sizeof mark_path, "%s/" MARK_NAME, path);
    snprintf(text, sizeof text, MARK_MAGIC "%" PRIx64 "\n%" PRIx64 "\n%" PRIx64 "\n%" PRIx64 "\n",
             identity->files, identity->edition, identity->listeners, identity->exporters);
    return file_replace(mark_path, slice_of(text), 0600, err);
}

static bool read_mark(const char *path, struct state_identity *identity) {
    struct buffer text = {0};
    struct error ignored;
    bool ok = file_read(path, LONGEST_MARK, &text, &ignored) &&
              slice_starts_with(buffer_slice(&text), SLICE(MARK_MAGIC));
    if (ok) {
        char *at = (char *)buffer_terminate(&text) + strlen(MARK_MAGIC);
        identity->files = strtoull(at, &at, 16);
        identity->edition = strtoull(at, &at, 16);
        identity->listeners = strtoull(at, &at, 16);
        identity->exporters = strtoull(at, &at, 16);
    }
    buffer_free(&text);
    return ok;
}

/* The fit is 0 for another gateway's folder, whose data must not reach our backends. */
static struct folder_candidate compare(const struct state_identity *ours,
                                       const struct state_identity *theirs) {
    bool files = ours->files == theirs->files, edition = ours->edition == theirs->edition;
    bool listeners = ours->listeners == theirs->listeners, exporters = ours->exporters == theirs->exporters;
    /* Files that are unchanged, and yet give other addresses all round, are shared by several gateways. */
    bool was_edited = files && (!edition || listeners || exporters);
    bool was_moved = ours->listeners && listeners && exporters;
    if (!was_edited && !was_moved) return (struct folder_candidate){0};
    return (struct folder_candidate){.fit = 8U * files + 4U * listeners + 2U * exporters + edition,
                                     .is_same_gateway = files && listeners && (ours->listeners || exporters)};
}

static int best_first(const void *first, const void *second) {
    const struct folder_candidate *a = first, *b = second;
    if (a->fit != b->fit) return a->fit > b->fit ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

static bool list_candidates(struct folder_survey *survey, const struct state_identity *identity,
                            struct error *err) {
    DIR *root = opendir(survey->root);
    if (!root) return errno == ENOENT || error_errno(err, "cannot list %s", survey->root);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(root));) {
        int64_t number;
        if (!text_parse_integer(slice_of(entry->d_name), &number) || number > INT32_MAX) continue;
        survey->highest_number = MAX(survey->highest_number, number);
        char path[PATH_MAX];
        path_of(survey, number, "/" MARK_NAME, path);
        struct state_identity theirs;
        if (!read_mark(path, &theirs)) continue;
        struct folder_candidate candidate = compare(identity, &theirs);
        candidate.number = number;
        candidate.identity = theirs;
        ok = VECTOR_PUSH(&survey->candidates, candidate) || error_no_memory(err);
    }
    closedir(root);
    VECTOR_SORT(&survey->candidates, best_first);
    return ok;
}

static bool try_lock(const struct folder_survey *survey, int64_t number, struct state_folder *folder) {
    struct error ignored;
    path_of(survey, number, "", folder->path);
    folder->fd = queue_folder_lock(folder->path, 0, &ignored);
    return folder->fd >= 0;
}

static bool note_record(void *context, const struct record *record, struct error *err) {
    (void)record;
    *(bool *)context = true;
    return error_set(err, ERROR_INPUT, "one is enough");
}

/* It may be ours after all, if the configuration has both moved and changed. */
static void warn_if_unsent(const struct folder_survey *survey, int64_t number) {
    struct state_folder folder;
    if (!try_lock(survey, number, &folder)) return;
    char path[PATH_MAX];
    path_of(survey, number, "/" QUEUE_FILE_NAME, path);
    struct error ignored;
    bool has_records = false;
    struct queue_file *file = queue_file_inspect(path, &ignored);
    if (file) queue_file_list(file, (struct record_visitor){note_record, &has_records}, &ignored);
    queue_file_close(file);
    close(folder.fd);
    if (has_records)
        log_warn(NULL,
                 "%s has unsent data of a gateway with another configuration; start that one again, or name "
                 "the folder in a file_storage",
                 folder.path);
}

static bool create(const struct folder_survey *survey, struct state_folder *folder, struct error *err) {
    VECTOR_EACH(candidate, &survey->candidates)
        if (!candidate->fit) warn_if_unsent(survey, candidate->number);
    path_of(survey, survey->highest_number + 1, "", folder->path);
    if (mkdir(folder->path, 0700)) return error_errno(err, "cannot create %s", folder->path);
    folder->fd = queue_folder_lock(folder->path, 0, err);
    return folder->fd >= 0;
}

/* The former folders of the one that is taken must still be found under the edited configuration. */
static void mark_former(const struct folder_survey *survey, const struct folder_candidate *taken,
                        const struct state_identity *identity) {
    VECTOR_EACH(other, &survey->candidates) {
        struct state_folder former;
        struct error ignored;
        if (other == taken || other->is_same_gateway) continue;
        if (!compare(&taken->identity, &other->identity).is_same_gateway) continue;
        if (!try_lock(survey, other->number, &former)) continue;
        state_folder_mark(former.path, identity, &ignored);
        close(former.fd);
    }
}

static bool choose(const struct folder_survey *survey, const struct state_identity *identity, bool may_create,
                   struct state_folder *folder, struct error *err) {
    bool own_is_busy = false;
    VECTOR_EACH(candidate, &survey->candidates) {
        if (!candidate->fit || (own_is_busy && !candidate->is_same_gateway)) break;
        if (try_lock(survey, candidate->number, folder)) {
            mark_former(survey, candidate, identity);
            return true;
        }
        own_is_busy |= candidate->is_same_gateway;
    }
    return !may_create || create(survey, folder, err);
}

bool state_folder_claim(const struct state_identity *identity, bool may_create, struct state_folder *folder,
                        struct error *err) {
    struct folder_survey survey = {0};
    folder->fd = -1;
    if (!find_root(survey.root, err)) return false;
    if (may_create && !file_make_folders(survey.root, 0700, err)) return false;
    int root_fd = queue_folder_lock(survey.root, CLAIM_WAIT_NS, err);
    if (root_fd < 0) return false;
    bool ok = list_candidates(&survey, identity, err) && choose(&survey, identity, may_create, folder, err);
    if (ok && folder->fd >= 0 && !state_folder_mark(folder->path, identity, err)) {
        /* On a full disk, a folder with an older mark still has data to send. A new one is of no use. */
        ok = rmdir(folder->path) != 0;
        if (!ok) close(folder->fd);
    }
    close(root_fd);
    VECTOR_FREE(&survey.candidates);
    return ok;
}

bool state_folder_claim_former(const struct state_identity *identity, const char *own_path,
                               struct state_folder *folder) {
    struct folder_survey survey = {0};
    struct error ignored;
    folder->fd = -1;
    bool is_listed = find_root(survey.root, &ignored) && list_candidates(&survey, identity, &ignored);
    bool any = !is_listed;
    VECTOR_EACH(candidate, &survey.candidates) {
        char file[PATH_MAX];
        path_of(&survey, candidate->number, "", folder->path);
        path_of(&survey, candidate->number, "/" QUEUE_FILE_NAME, file);
        if (!candidate->is_same_gateway || !strcmp(folder->path, own_path) || access(file, F_OK)) continue;
        any = true;
        if (try_lock(&survey, candidate->number, folder)) break;
    }
    VECTOR_FREE(&survey.candidates);
    return any;
}

bool state_folder_each(const struct state_identity *identity, void (*visit)(void *context, const char *path),
                       void *context, struct error *err) {
    struct folder_survey survey = {0};
    bool ok = find_root(survey.root, err) && list_candidates(&survey, identity, err);
    VECTOR_EACH(candidate, &survey.candidates) {
        bool is_best = candidate->fit && candidate->fit == survey.candidates.items[0].fit;
        if (!is_best && !candidate->is_same_gateway) continue;
        char path[PATH_MAX];
        path_of(&survey, candidate->number, "", path);
        visit(context, path);
    }
    VECTOR_FREE(&survey.candidates);
    return ok;
}
