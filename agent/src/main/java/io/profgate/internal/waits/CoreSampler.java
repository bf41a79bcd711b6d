package io.profgate.internal.waits;

import io.profgate.internal.jfr.Holdup;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Reads the CPU clocks of the runnable threads that are in a span, and notes each stretch in which
 * one used clearly less than the time that passed. To Java, a thread in a socket read is runnable
 * too. The gateway tells the two apart by the wall samples.
 */
final class CoreSampler {
  /** A stretch ends once it has this much, so one that only waits for a socket is never noted. */
  private static final long LEAST_CPU_NANOS = 2_000_000;

  private static final long LONGEST_STRETCH_NANOS = 1_000_000_000;
  private static final double BUSY_SHARE = 0.85;
  private static final int MAX_THREADS = 256;

  private static final class Reading {
    final Object work;
    final long time;
    final long cpuNanos;

    Reading(Object work, long time, long cpuNanos) {
      this.work = work;
      this.time = time;
      this.cpuNanos = cpuNanos;
    }
  }

  private final Consumer<Holdup> out;
  private Map<Thread, Reading> earlier = new HashMap<>();
  private Map<Thread, Reading> latest = new HashMap<>();

  CoreSampler(Consumer<Holdup> out) {
    this.out = out;
  }

  /**
   * @param clocked the thread itself, or its carrier
   * @param work is equal for as long as the thread is in the same request, or mount
   */
  void read(Thread thread, Thread clocked, Object work) {
    if (latest.size() == MAX_THREADS) {
      return;
    }
    long cpuNanos = Management.THREADS.getThreadCpuTime(Wait.idOf(clocked));
    Reading reading = new Reading(work, System.nanoTime(), cpuNanos);
    Reading start = earlier.get(thread);
    if (cpuNanos >= 0 && start != null && start.work.equals(work)) {
      long used = cpuNanos - start.cpuNanos;
      long passed = reading.time - start.time;
      if (used < LEAST_CPU_NANOS) {
        reading = passed < LONGEST_STRETCH_NANOS ? start : reading;
      } else if (used < BUSY_SHARE * passed) {
        out.accept(Holdup.byCores(Wait.idOf(thread), start.time, reading.time, used));
      }
    }
    latest.put(thread, reading);
  }

  /** Forgets the threads that were not read since the last call. */
  void endTurn() {
    Map<Thread, Reading> spent = earlier;
    earlier = latest;
    latest = spent;
    latest.clear();
  }
}
