/* pipeline/storage/queue_file.h: the SQLite file behind the durable queue and the journal. One thread at a
 * time. Errors: ERROR_DAMAGED if the file is at fault, and else ERROR_SYSTEM. */
#pragma once

#include "base/error.h"
#include "pipeline/storage/record.h"

#define QUEUE_FILE_NAME "queue.db"
#define QUEUE_FILE_VERSION 1

struct queue_file;

/* Makes the file if it is not there, and checks all of it. One from a newer version is ERROR_INPUT,
 * untouched. */
struct queue_file *queue_file_open(const char *path, struct error *err);

/* Only for reading: also beside a running gateway, and also a damaged file, as far as that goes. */
struct queue_file *queue_file_inspect(const char *path, struct error *err);
void queue_file_close(struct queue_file *file); /* Accepts NULL. */

bool queue_file_set_fsync(struct queue_file *file, bool fsync, struct error *err);
bool queue_file_set_log_size(struct queue_file *file, size_t size,
                             struct error *err); /* Between checkpoints. */

/* All writes go between these. After any failure, roll back. */
bool queue_file_begin(struct queue_file *file, struct error *err);
bool queue_file_commit(struct queue_file *file, struct error *err);
void queue_file_roll_back(struct queue_file *file);

bool queue_file_add(struct queue_file *file, const struct record *record, struct error *err);
bool queue_file_remove(struct queue_file *file, int64_t id, struct error *err);
bool queue_file_add_digest(struct queue_file *file, uint64_t digest, int64_t seen_ns, struct error *err);
bool queue_file_keep_digests(struct queue_file *file, int64_t count, struct error *err); /* The newest. */

/* Outside a transaction. Gives the file system back the pages that are free, if there are more than `slack`
 * bytes. */
bool queue_file_shrink(struct queue_file *file, size_t slack, struct error *err);

/* A visitor's record lasts until it returns. It stops the walk with false and an error of its own. */
struct record_visitor {
    bool (*visit)(void *context, const struct record *record, struct error *err);
    void *context;
};

/* In the order of their IDs. Of the parameters and the body, only the sizes are set. */
bool queue_file_list(struct queue_file *file, struct record_visitor visitor, struct error *err);
bool queue_file_get(struct queue_file *file, int64_t id, struct record_visitor visitor, struct error *err);
bool queue_file_digests(struct queue_file *file, int64_t since_ns,
                        void (*visit)(void *context, uint64_t digest), void *context, struct error *err);

/* Copies the records that can still be read, and gives their number. */
size_t queue_file_salvage(struct queue_file *into, struct queue_file *damaged);
