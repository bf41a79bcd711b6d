package io.profgate.internal.waits;

import io.profgate.internal.jfr.Holdup;
import io.profgate.internal.jfr.VirtualThreadEvents;
import io.profgate.internal.jfr.VirtualThreadEvents.State;
import java.util.function.Consumer;

/**
 * Turns the parks of virtual threads into the events that async-profiler writes for platform
 * threads. What a park stands for beyond about its own length goes to no thread, so that it counts
 * in profiles but never swells one span.
 */
final class WaitWriter {
  private final VirtualThreadEvents out;
  private final VirtualSlots slots;
  private final Consumer<Holdup> holdups;
  private final long intervalNanos;

  WaitWriter(
      VirtualThreadEvents out, VirtualSlots slots, Consumer<Holdup> holdups, long intervalNanos) {
    this.out = out;
    this.slots = slots;
    this.holdups = holdups;
    this.intervalNanos = intervalNanos;
  }

  /** Writes the part up to the cut, and returns whether that was all. */
  boolean write(Wait wait, long cut) {
    long end = wait.end;
    boolean isWhole = end != Wait.NEVER && end <= cut;
    long until = isWhole ? end : cut;
    if (until <= wait.writtenUntil) {
      return isWhole;
    }
    long length = until - wait.start;
    long ownLeast = Math.min(wait.gapNanos, 2 * intervalNanos);
    long part = until - wait.writtenUntil;
    double own = (double) (part + (isWhole ? Math.max(0, ownLeast - length) : 0)) / part;
    double all =
        (part + (isWhole ? Math.max(0, wait.leastNanos - length) : 0)) * wait.weight() / part;

    long ready = Math.max(wait.writtenUntil, Math.min(readyTime(wait), until));
    State state = isAtMonitor(wait.stack) ? State.BLOCKED : State.PARKED;
    out.addWall(wait.thread, wait.stack, state, wait.writtenUntil, ready, own, all - own);
    out.addWall(wait.thread, wait.stack, State.WAITING_FOR_CARRIER, ready, until, own, all - own);
    wait.writtenUntil = until;
    if (isWhole) {
      writeLockWait(wait, ownLeast);
      writeWaker(wait);
    }
    return isWhole;
  }

  private long readyTime(Wait wait) {
    long ready = wait.ready;
    if (!wait.isOver()) {
      long id = Wait.idOf(wait.thread);
      ready = slots.parkedSince(id) == wait.start ? slots.readySince(id) : Wait.NEVER;
    }
    return ready >= wait.start ? ready : Long.MAX_VALUE;
  }

  /** Every other way off a carrier ends in one of these classes. */
  private static boolean isAtMonitor(StackTraceElement[] stack) {
    if (stack.length == 0) {
      return false;
    }
    String leaf = stack[0].getClassName();
    return !leaf.equals("java.lang.VirtualThread")
        && !leaf.equals("java.lang.Object")
        && !leaf.startsWith("jdk.internal.vm.");
  }

  /** As on a platform thread, it lasts until the thread runs again, which is what its code sees. */
  private void writeLockWait(Wait wait, long ownLeast) {
    boolean isMonitor = isAtMonitor(wait.stack);
    if (isMonitor || isLock(wait.blocker)) {
      long length = wait.end - wait.start;
      long own = Math.max(length, ownLeast);
      long others = (long) (Math.max(length, wait.leastNanos) * wait.weight()) - own;
      String blocker = isMonitor ? null : wait.blocker;
      out.addLockWait(wait.thread, wait.stack, blocker, wait.start, length, own, others);
    }
  }

  /** The same as async-profiler's choice. A StampedLock's waits come from wall samples. */
  private static boolean isLock(String blocker) {
    return blocker != null
        && (blocker.startsWith("java.util.concurrent.locks.Reentrant")
            || blocker.startsWith("java.util.concurrent.Semaphore"));
  }

  private void writeWaker(Wait wait) {
    if (wait.waker != null && Wait.mayHaveHolder(wait.blocker)) {
      holdups.accept(wait.holdup());
    }
  }
}
