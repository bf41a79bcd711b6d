/* base/thread.h: threads that take no signals, and waits by the monotonic clock. */
#pragma once

#include "base/error.h"

#include <pthread.h>

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *context), void *context,
                  struct error *err);

void condition_init(pthread_cond_t *condition);
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock,
                          int64_t deadline_ns); /* False once it is past. */
