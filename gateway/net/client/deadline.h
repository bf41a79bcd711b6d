/* net/client/deadline.h: how long a sender thread may block, and what ends its wait early. */
#pragma once

#include "base/error.h"

struct deadline {
    int64_t at_ns;      /* On the monotonic clock. */
    int64_t allowed_ns; /* For messages. */
    int interrupt_fd;   /* Readable once the sender must stop; -1 for none. It is never read. */
};

enum wait_result { WAIT_READY, WAIT_TIMED_OUT, WAIT_INTERRUPTED };

struct deadline deadline_after(int64_t allowed_ns, int interrupt_fd);
struct deadline deadline_no_later_than(const struct deadline *deadline, int64_t at_ns);
int deadline_left_ms(const struct deadline *deadline); /* Rounded up; 0 once it has passed. */

/* Waits for poll()'s `events` on `fd`. An error on `fd` counts as ready. */
enum wait_result deadline_wait(const struct deadline *deadline, int fd, short events);

/* True for WAIT_READY. Else ERROR_RETRYABLE, with `activity` as in "timed out while connecting". */
bool deadline_explain(const struct deadline *deadline, enum wait_result result, const char *activity,
                      struct error *err);
