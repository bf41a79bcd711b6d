package io.profgate.internal.engine;

/**
 * Chooses the bytes between allocation samples so that their rate stays under a limit. Each sample
 * walks a stack on the application's thread, and is weighed by its interval, so totals stay right.
 */
final class AllocationThrottle {
  static final long MAX_INTERVAL = 64 << 20;

  /** A change restarts the profiler, so it takes this much evidence. */
  private static final long WINDOW_NANOS = 5_000_000_000L;

  private final long leastInterval;
  private final long samplesPerSecond;
  private long interval;
  private double windowBytes;
  private long windowNanos;

  /** With a limit of 0, the interval never changes. */
  AllocationThrottle(long leastInterval, long samplesPerSecond) {
    this.leastInterval = leastInterval;
    this.samplesPerSecond = samplesPerSecond;
    interval = leastInterval;
  }

  boolean isOn() {
    return samplesPerSecond > 0 && leastInterval > 0;
  }

  boolean hasLimitsOf(AllocationThrottle other) {
    return leastInterval == other.leastInterval && samplesPerSecond == other.samplesPerSecond;
  }

  long interval() {
    return interval;
  }

  /** Takes in a chunk, which may have been recorded at an earlier interval. */
  void note(long samples, long theirInterval, long nanos) {
    windowBytes += (double) samples * theirInterval;
    windowNanos += nanos;
    if (!isOn() || windowNanos < WINDOW_NANOS) {
      return;
    }
    double intervalAtLimit = windowBytes / (windowNanos / 1e9) / samplesPerSecond;
    while (interval < intervalAtLimit && interval * 2 <= MAX_INTERVAL) {
      interval *= 2;
    }
    // Only down to half the limit, or a steady load near it would restart the profiler each time.
    while (interval > leastInterval && interval >= 4 * intervalAtLimit) {
      interval /= 2;
    }
    windowBytes = 0;
    windowNanos = 0;
  }
}
