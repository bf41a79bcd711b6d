package io.profgate.internal.engine;

import io.profgate.internal.jfr.JfrChunk;
import java.util.HashMap;
import java.util.Map;

/**
 * Chooses the shortest wait that the JDK's recorder records. That is every wait, unless there are
 * too many: each walks a stack on the application's thread. A chunk states its thresholds, and the
 * gateway marks a profile that has one as a lower bound.
 */
final class LockThresholds {
  private static final String[] EVENTS = {"jdk.JavaMonitorEnter", "jdk.ThreadPark"};
  private static final long[] STEPS_NANOS = {0, 100_000, 1_000_000, 10_000_000};

  /** At about 5 microseconds each, this is 1% of a processor. */
  private static final long MAX_WAITS_A_PROCESSOR_SECOND = 2000;

  /** What lies below a threshold cannot be seen, so a lower one is tried only this seldom. */
  private static final long RETRY_NANOS = 300_000_000_000L;

  private final int[] steps = new int[EVENTS.length];
  private final long[] calmNanos = new long[EVENTS.length];
  private final long maxWaitsASecond;

  LockThresholds(int processors) {
    maxWaitsASecond = processors * MAX_WAITS_A_PROCESSOR_SECOND;
  }

  void note(JfrChunk chunk) {
    for (int i = 0; i < EVENTS.length; i++) {
      note(i, chunk.count(EVENTS[i]), chunk.durationNanos);
    }
  }

  void note(int event, long waits, long nanos) {
    double load = waits / (Math.max(nanos, 1) / 1e9) / maxWaitsASecond;
    calmNanos[event] = load < 0.5 ? calmNanos[event] + nanos : 0;
    if (load > 1) {
      steps[event] = Math.min(steps[event] + (load > 10 ? 2 : 1), STEPS_NANOS.length - 1);
    } else if (calmNanos[event] >= RETRY_NANOS) {
      steps[event] = Math.max(steps[event] - 1, 0);
      calmNanos[event] = 0;
    }
  }

  /** As settings of a recording. */
  Map<String, String> values() {
    Map<String, String> values = new HashMap<>();
    for (int i = 0; i < EVENTS.length; i++) {
      values.put(EVENTS[i] + "#threshold", STEPS_NANOS[steps[i]] + " ns");
    }
    return values;
  }
}
