/* net/background.h: work that must not hold up the loop, on a thread of its own. Threads: the loop's. */
#pragma once

#include "net/loop.h"

/* Calls `run` on another thread, and returns when it has. If that takes long, the loop runs meanwhile, so
 * call this from outside loop_run(). */
void background_run(struct loop *loop, void (*run)(void *context), void *context);
