package io.profgate.internal.jfr;

import io.profgate.internal.jfr.WeighedSamples.Sample;
import java.util.Comparator;
import java.util.List;

/**
 * Weighs one thread's wall samples by the whole turns since the sample before. What is left over is
 * how late a sample was, and goes to the next. The gateway's wall_time.c has the reasons.
 */
final class WallTime {
  private static final int ON_TIME_DIVISOR = 8;
  private static final int EDGE_DIVISOR = 10;
  private static final long MAX_EDGE_NANOS = 500_000_000;

  private final JfrChunk chunk;
  private final long interval;

  WallTime(JfrChunk chunk, long intervalNanos) {
    this.chunk = chunk;
    interval = intervalNanos;
  }

  void weigh(List<Sample> samples) {
    samples.sort(Comparator.comparingLong(Sample::start));
    Sample first = samples.get(0);
    Sample last = samples.get(samples.size() - 1);
    long slack = interval / ON_TIME_DIVISOR;
    long previous = start(first) - interval;
    long covered = start(first) - timeBefore(first, last);
    for (Sample sample : samples) {
      long uncovered = Math.max(0, end(sample) - covered);
      boolean isBatch = end(sample) > start(sample);
      boolean isOnTime = isBatch || Math.abs(start(sample) - previous - interval) <= slack;
      long turns = (uncovered + slack) / interval;
      sample.amount = isOnTime || sample == last || turns == 0 ? uncovered : turns * interval;
      covered += sample.amount;
      previous = end(sample);
    }
  }

  private long timeBefore(Sample first, Sample last) {
    long head = Math.max(0, start(first));
    long tail = Math.max(0, chunk.durationNanos - end(last));
    long longest = Math.min(MAX_EDGE_NANOS, (end(last) - start(first)) / EDGE_DIVISOR);
    return head <= longest && tail <= longest ? head + tail : interval;
  }

  /** Nanoseconds since the chunk's start. */
  private long start(Sample sample) {
    return chunk.toNanos(sample.start() - chunk.startTicks);
  }

  private long end(Sample sample) {
    int span = sample.layout.timeSpan;
    return start(sample) + (span < 0 ? 0 : chunk.toNanos(sample.values[span]));
  }
}
