package io.profgate.internal.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

final class LockThresholdsTest {
  private static final int PARKS = 1;

  private final LockThresholds thresholds = new LockThresholds(2);

  /** The threshold for parks, after some chunks of ten seconds. */
  private String after(int chunks, long parksASecond) {
    for (int i = 0; i < chunks; i++) {
      thresholds.note(PARKS, 10 * parksASecond, 10_000_000_000L);
    }
    return thresholds.values().get("jdk.ThreadPark#threshold");
  }

  @Test
  void risesUnderAStormOfWaitsAndFallsSlowlyAfterIt() {
    assertEquals("0 ns", after(3, 3000));
    assertEquals("1000000 ns", after(1, 100_000));
    assertEquals("10000000 ns", after(5, 5000));
    assertEquals("10000000 ns", after(29, 100));
    assertEquals("1000000 ns", after(1, 100));
    assertEquals("0 ns", after(60, 100));
    assertEquals("0 ns", thresholds.values().get("jdk.JavaMonitorEnter#threshold"));
  }
}
