package io.profgate.internal.labels;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * A virtual thread's place in the collector. There can be millions of them, so the collector takes
 * the place back from one that has no open activation, and the thread then asks for a new one.
 */
final class Lease {
  private static final int IN_USE = 0;
  private static final int IDLE = 1;
  private static final int REVOKED = 2;

  private final AtomicInteger state = new AtomicInteger(IN_USE);

  /** On the virtual thread, before an outermost activation. Returns false if the place is gone. */
  boolean resume() {
    return state.compareAndSet(IDLE, IN_USE) || state.get() == IN_USE;
  }

  /** On the virtual thread, once its outermost activation is logged. */
  void pause() {
    state.lazySet(IDLE);
  }

  /** On the collector's thread. After true, nothing more is written under this lease. */
  boolean revokeIfIdle() {
    return state.compareAndSet(IDLE, REVOKED);
  }
}
