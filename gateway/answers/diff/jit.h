/* answers/diff/jit.h: allows for two JVMs that compiled the same code differently.
 *
 * The JIT's choices depend on timing, and last as long as the JVM. They show in the kinds of frames. */
#pragma once

#include "answers/diff/pairing.h"

/* Where two methods are inlined into one caller, a JVM may report the cost of one as the other's. Such cost
 * is expected where it now shows.
 *
 * Library code may run half as fast again in one JVM as in another. Its cost then falls on other compiled
 * methods, whereas more work is spread as before. That difference becomes each pair's `jit_deviation`. */
bool jit_allow_for(struct pairing *pairing, struct error *err);
