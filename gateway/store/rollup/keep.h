/* store/rollup/keep.h: chooses the requests that outlive their blocks, and copies each with its whole trace
 * and that trace's samples. They are the slowest few of each endpoint in each hour, and some that
 * failed. */
#pragma once

#include "store/rollup/gather.h"

#define KEPT_SLOWEST 3
#define KEPT_FAILED 10

struct request_copy {
    const struct gathered_request *request;
    int64_t trace_key;
    struct buffer root, blocks; /* As kept_requests has them. */
};

struct request_copies {
    VECTOR(struct request_copy) list;
    size_t bytes;
};

/* It only reads the store. The copies take `most_bytes` at most, and borrow from the gathering. */
bool keep_copy_requests(struct gathering *gathering, size_t most_bytes, struct request_copies *copies,
                        struct error *err);

/* Inside the writer's transaction, once the groups have their sources. It deletes those that are displaced.
 */
bool keep_insert(struct database *database, const struct request_copies *copies, int64_t stored_ns,
                 struct error *err);
void request_copies_free(struct request_copies *copies);
