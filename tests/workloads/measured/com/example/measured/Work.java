package com.example.measured;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/** The parts that the workloads are made of. */
public final class Work {
  /** About a microsecond on a server of today. The amounts are measured, so any speed will do. */
  private static final int STEPS_A_MICROSECOND = 500;

  private static volatile long result;

  private Work() {}

  /** Computes, with no system call that would give the scheduler a chance to step in. */
  public static void compute(long micros) {
    long state = micros | 1;
    for (long step = micros * STEPS_A_MICROSECOND; step > 0; step--) {
      state ^= state << 13;
      state ^= state >>> 7;
      state ^= state << 17;
    }
    result = state;
  }

  public static void pause(long micros) {
    long end = System.nanoTime() + micros * 1000;
    for (long left = micros * 1000; left > 0; left = end - System.nanoTime()) {
      LockSupport.parkNanos(left);
    }
  }

  /** Work with a fixed rhythm could fall in step with a sampler. */
  public static int between(int least, int most) {
    return ThreadLocalRandom.current().nextInt(least, most + 1);
  }

  /** Loops that each run on a thread of their own until the time is up. */
  public static final class Loops {
    private final List<Thread> threads = new ArrayList<>();
    private final long endNanos;

    public Loops(int seconds) {
      endNanos = System.nanoTime() + seconds * 1_000_000_000L;
    }

    public Loops add(String name, int count, Runnable step) {
      for (int i = 0; i < count; i++) {
        Thread thread = new Thread(() -> repeat(step), name + "-" + i);
        threads.add(thread);
        thread.start();
      }
      return this;
    }

    private void repeat(Runnable step) {
      while (System.nanoTime() < endNanos) {
        step.run();
      }
    }

    public void await() throws InterruptedException {
      for (Thread thread : threads) {
        thread.join();
      }
    }
  }
}
