package io.profgate.internal.waits;

/** A time in which a carrier ran one virtual thread. */
final class Mount {
  final Thread carrier;
  final Thread thread;
  final long start;
  final long end;

  /** Whether it follows a park, so that the thread's outer frames may still be on the heap. */
  final boolean isResumed;

  /** That park, if the sampler saw it; else null. */
  final Wait resumed;

  Mount(Thread carrier, Thread thread, long start, long end, boolean isResumed, Wait resumed) {
    this.carrier = carrier;
    this.thread = thread;
    this.start = start;
    this.end = end;
    this.isResumed = isResumed;
    this.resumed = resumed;
  }

  /** The stack that the thread resumed with, or null. On the sampler's side. */
  StackTraceElement[] resumedStack() {
    return resumed == null ? null : resumed.stack;
  }
}
