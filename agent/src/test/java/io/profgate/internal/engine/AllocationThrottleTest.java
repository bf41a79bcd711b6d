package io.profgate.internal.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

final class AllocationThrottleTest {
  private static final long MB = 1 << 20;
  private static final long SECOND = 1_000_000_000;

  private AllocationThrottle throttle = new AllocationThrottle(MB / 2, 200);

  /** The interval after some seconds of allocation, in chunks of one second. */
  private long after(int seconds, long megabytesPerSecond) {
    for (int i = 0; i < seconds; i++) {
      throttle.note(megabytesPerSecond * MB / throttle.interval(), throttle.interval(), SECOND);
    }
    return throttle.interval();
  }

  @Test
  void widensToTheLimitAndReturnsWhenTheLoadIsOver() {
    assertEquals(MB / 2, after(10, 100));
    assertEquals(MB / 2, after(4, 300));
    assertEquals(2 * MB, after(1, 300));
    assertEquals(AllocationThrottle.MAX_INTERVAL, after(10, 1_000_000));
    assertEquals(MB / 2, after(5, 0));
  }

  @Test
  void loadThatSwingsAroundTheLimitChangesTheIntervalOnce() {
    for (int swing = 0; swing < 3; swing++) {
      assertEquals(MB, after(5, 110));
      assertEquals(MB, after(5, 60));
    }
  }

  @Test
  void chunkFromBeforeAChangeDoesNotWidenItAgain() {
    throttle.note(6000, MB / 2, 10 * SECOND);
    throttle.note(6000, MB / 2, 10 * SECOND);

    assertEquals(2 * MB, throttle.interval());
  }

  @Test
  void noLimitOrEveryAllocationKeepsTheInterval() {
    throttle = new AllocationThrottle(MB / 2, 0);
    assertEquals(MB / 2, after(10, 10_000));

    throttle = new AllocationThrottle(0, 200);
    throttle.note(1_000_000, 0, 10 * SECOND);
    assertEquals(0, throttle.interval());
  }
}
