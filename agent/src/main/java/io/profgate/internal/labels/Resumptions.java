package io.profgate.internal.labels;

import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Tells when a request goes on after a gap: its task leaves a queue, or an event loop gets to its
 * reply. Such an activation is kept even if it is too short to be sampled, since it shows the
 * gateway which thread the request was waiting for. Requests that share a slot miss a gap.
 */
final class Resumptions {
  private static final int SLOTS = 1 << 15;
  private static final int TIME_BITS = 32;

  /** Times are kept in steps of 2 to the power of this, in nanoseconds: about a millisecond. */
  private static final int STEP_BITS = 20;

  /** A shorter gap could hardly be sampled, and reactive code has very many. */
  private static final int SHORTEST_GAP_STEPS = 10;

  /** A request's hash, and when its latest outermost activation began. */
  private final AtomicLongArray slots = new AtomicLongArray(SLOTS);

  /** For each outermost activation. */
  boolean resumes(int requestHash, long now) {
    int slot = (requestHash ^ requestHash >>> 16) & SLOTS - 1;
    int step = (int) (now >> STEP_BITS);
    long before = slots.get(slot);
    slots.lazySet(slot, (long) requestHash << TIME_BITS | Integer.toUnsignedLong(step));
    return (int) (before >> TIME_BITS) == requestHash && step - (int) before >= SHORTEST_GAP_STEPS;
  }
}
