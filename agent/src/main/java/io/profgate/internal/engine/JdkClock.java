package io.profgate.internal.engine;

import io.profgate.internal.jfr.JfrChunk;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;

/**
 * Relates {@link System#nanoTime} to the JDK recorder's ticks, which have another origin and may
 * come from the TSC. It does so by recording events that carry both.
 */
final class JdkClock {
  static final String EVENT = "profgate.ClockMark";
  private static final int MARKS = 8;
  private static final long MIN_BASELINE_NANOS = 50_000_000;

  @Name(EVENT)
  @StackTrace(false)
  static final class Mark extends jdk.jfr.Event {
    long before;
    long after;
  }

  private boolean known;
  private long anchorNanos;
  private long anchorTicks;
  private double ticksPerNano;

  /** Records a few marks, since any one may be interrupted between its readings. */
  static void mark() {
    for (int i = 0; i < MARKS; i++) {
      Mark mark = new Mark();
      mark.before = System.nanoTime();
      mark.begin();
      mark.after = System.nanoTime();
      mark.commit();
    }
  }

  /** Moves the anchor to a chunk's marks, and takes the rate from the distance moved. */
  void learn(JfrChunk chunk) {
    List<long[]> marks = chunk.numbers(EVENT, "startTime", "before", "after");
    marks.sort(Comparator.comparingLong(mark -> mark[1]));
    if (!known && marks.isEmpty()) {
      anchorTicks = chunk.startTicks;
      anchorNanos =
          System.nanoTime() - (System.currentTimeMillis() * 1_000_000 - chunk.startEpochNanos);
    }
    if (!known) {
      ticksPerNano = chunk.ticksPerSecond / 1e9;
    }
    for (int from = 0; from < marks.size(); from += MARKS) {
      long[] best =
          Collections.min(
              marks.subList(from, Math.min(from + MARKS, marks.size())),
              Comparator.comparingLong(mark -> mark[2] - mark[1]));
      long nanos = best[1] + (best[2] - best[1]) / 2;
      // At a nominal gigahertz both clocks are the same one, and a measured rate would only add
      // noise.
      if (known
          && nanos - anchorNanos >= MIN_BASELINE_NANOS
          && chunk.ticksPerSecond != 1_000_000_000L) {
        ticksPerNano = (double) (best[0] - anchorTicks) / (nanos - anchorNanos);
      }
      anchorNanos = nanos;
      anchorTicks = best[0];
      known = true;
    }
  }

  long toTicks(long nanos) {
    return anchorTicks + (long) ((nanos - anchorNanos) * ticksPerNano);
  }
}
