package io.profgate.internal.waits;

import io.profgate.internal.jfr.Holdup;

/** One park of one thread that the sampler has seen. Times are {@link System#nanoTime}. */
final class Wait {
  static final long NEVER = 0;

  final Thread thread;
  final long start;

  // The hooks write these.

  /** When a virtual thread was mounted again. */
  volatile long end = NEVER;

  /** When it began to wait for a carrier. It is written before the end. */
  volatile long ready = NEVER;

  /** The thread that unparked it first. It is written after the time. */
  volatile Thread waker;

  volatile long wokenAt;

  /** In its slot of the {@link Watches}. */
  volatile Wait next;

  // The rest is the sampler's.

  /** The time since the sampler's turn before the one that saw it. */
  long gapNanos;

  /** Shorter waits are seen only by chance, and stand for this much. */
  long leastNanos;

  /** When its stack is to be taken. */
  long due;

  /** It is kept while this random number is below its group's share. */
  double draw;

  /** The least share that its group has had meanwhile. */
  double chance;

  /** More than 1 if others that parked in the same turn were left out from the start. */
  double standsFor = 1;

  /** Null until it is taken. */
  StackTraceElement[] stack;

  /** The class of what it is parked on, or null. */
  String blocker;

  /** That object's identity hash, or 0. The hooks read it. */
  volatile int blockerId;

  long writtenUntil;

  Wait(Thread thread, long start) {
    this.thread = thread;
    this.start = start;
    writtenUntil = start;
  }

  /** How many parks like it there were, for each one that was followed. */
  double weight() {
    return standsFor / chance;
  }

  void setBlocker(Object parkedOn) {
    blocker = parkedOn == null ? null : parkedOn.getClass().getName();
    blockerId = System.identityHashCode(parkedOn);
  }

  /** After a timeout, its thread goes on to wait for something else. */
  boolean isParkedOn(Object parkedOn) {
    return parkedOn == null || blockerId == 0 || System.identityHashCode(parkedOn) == blockerId;
  }

  /** Once it has a waker. */
  Holdup holdup() {
    return Holdup.byWaker(idOf(thread), idOf(waker), start, wokenAt, blockerId);
  }

  boolean isOver() {
    return end != NEVER;
  }

  /** A future's waiter is woken by whoever finished the work, who did not hold it up. */
  static boolean mayHaveHolder(String blocker) {
    return blocker != null && !blocker.contains("Future") && !blocker.contains("Latch");
  }

  @SuppressWarnings("deprecation") // threadId() needs Java 19.
  static long idOf(Thread thread) {
    return thread.getId();
  }
}
