#include "net/client/deadline.h"

#include "base/clock.h"

#include <limits.h>
#include <poll.h>

struct deadline deadline_after(int64_t allowed_ns, int interrupt_fd) {
    return (struct deadline){clamped_add(clock_monotonic_ns(), allowed_ns), allowed_ns, interrupt_fd};
}

struct deadline deadline_no_later_than(const struct deadline *deadline, int64_t at_ns) {
    struct deadline earlier = *deadline;
    earlier.at_ns = MIN(deadline->at_ns, at_ns);
    return earlier;
}

int deadline_left_ms(const struct deadline *deadline) {
    int64_t left_ns = deadline->at_ns - clock_monotonic_ns();
    return left_ns <= 0 ? 0 : (int)MIN(left_ns / NS_PER_MS + 1, INT_MAX);
}

enum wait_result deadline_wait(const struct deadline *deadline, int fd, short events) {
    struct pollfd watched[] = {{.fd = deadline->interrupt_fd, .events = POLLIN},
                               {.fd = fd, .events = events}};
    for (int left_ms; (left_ms = deadline_left_ms(deadline)) > 0;)
        if (poll(watched, COUNT_OF(watched), left_ms) > 0)
            return watched[0].revents ? WAIT_INTERRUPTED : WAIT_READY;
    return WAIT_TIMED_OUT;
}

bool deadline_explain(const struct deadline *deadline, enum wait_result result, const char *activity,
                      struct error *err) {
    if (result == WAIT_READY) return true;
    if (result == WAIT_INTERRUPTED) return error_set(err, ERROR_RETRYABLE, "interrupted while %s", activity);
    return error_set(err, ERROR_RETRYABLE, "timed out after %s while %s",
                     duration_text(deadline->allowed_ns).text, activity);
}
