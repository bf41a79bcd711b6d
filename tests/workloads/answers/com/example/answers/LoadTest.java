package com.example.answers;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * A short load test whose methods each use a fixed amount of CPU time, however busy the machine is.
 * The class {@code LoadTest.Changed} runs it with a much costlier {@link #sign}.
 */
public final class LoadTest {
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  /** Enough for some seconds of samples, after the first is left out as the warm-up. */
  private static final int REQUESTS = 150;

  private LoadTest() {}

  /** The same test, after a change. */
  public static final class Changed {
    private Changed() {}

    public static void main(String[] args) {
      run(47);
    }
  }

  public static void main(String[] args) {
    run(7);
  }

  static void run(int signingMillis) {
    for (int request = 0; request < REQUESTS; request++) {
      price();
      sign(signingMillis);
      render();
    }
  }

  static void price() {
    long end = THREADS.getCurrentThreadCpuTime() + 7_000_000;
    while (THREADS.getCurrentThreadCpuTime() < end) {
      Thread.onSpinWait();
    }
  }

  static void sign(int millis) {
    long end = THREADS.getCurrentThreadCpuTime() + millis * 1_000_000L;
    while (THREADS.getCurrentThreadCpuTime() < end) {
      Thread.onSpinWait();
    }
  }

  static void render() {
    long end = THREADS.getCurrentThreadCpuTime() + 9_000_000;
    while (THREADS.getCurrentThreadCpuTime() < end) {
      Thread.onSpinWait();
    }
  }
}
