package io.profgate.internal.jfr;

import java.util.Arrays;

/** When one thread was sampled, in ticks. A batch of wall samples covers its whole range. */
public final class SampleTimes {
  /** The thread's key in the chunk's pool. */
  public final long threadKey;

  private long[] starts = new long[4];
  private long[] ends = new long[4];
  private int count;

  SampleTimes(long threadKey) {
    this.threadKey = threadKey;
  }

  void add(long start, long end) {
    if (count == starts.length) {
      starts = Arrays.copyOf(starts, count * 2);
      ends = Arrays.copyOf(ends, count * 2);
    }
    starts[count] = start;
    ends[count++] = end;
  }

  void seal() {
    Arrays.sort(starts, 0, count);
    Arrays.sort(ends, 0, count);
  }

  /** Whether a sample lies between the two times, inclusive. */
  public boolean anyWithin(long from, long to) {
    // Every range that ended before `from` also began by `to`, so any surplus overlaps.
    return countBelow(starts, to + 1) > countBelow(ends, from);
  }

  private int countBelow(long[] sorted, long limit) {
    int low = 0;
    int high = count;
    while (low < high) {
      int middle = low + high >>> 1;
      if (sorted[middle] < limit) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
}
