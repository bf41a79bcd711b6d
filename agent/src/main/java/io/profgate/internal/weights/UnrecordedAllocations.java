package io.profgate.internal.weights;

import io.profgate.internal.jfr.SampledThread;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeSet;

/**
 * The JDK weighs an allocation sample by all that its thread has allocated since its last one, also
 * while nothing was recorded. From JDK 21 on it even forgets that last one at each new recording,
 * and so at each cut. This takes the bytes that do not belong to it off a thread's first sample.
 *
 * <p>All maps are by thread ID, and hold only threads that were alive at the last reading.
 */
final class UnrecordedAllocations {
  private Map<Long, Long> atStop = Collections.emptyMap();
  private Map<Long, Long> atChunkStart = Collections.emptyMap();
  private Map<Long, Long> atChunkEnd = Collections.emptyMap();

  /** Allocated while nothing was recorded, and not yet taken off a sample. */
  private final Map<Long, Long> owed = new HashMap<>();

  /** All that has been sampled, or was allocated while nothing was recorded. */
  private final Map<Long, Long> accounted = new HashMap<>();

  /** Nothing has been recorded since the last stop, or the last call. */
  void start() {
    measure();
    JavaCounters.growth(atStop, atChunkEnd)
        .forEach(
            (id, bytes) -> {
              owed.merge(id, bytes, Long::sum);
              accounted.merge(id, bytes, Long::sum);
            });
    atStop = atChunkEnd;
  }

  /** Comes just before a cut. */
  void measure() {
    atChunkStart = atChunkEnd;
    atChunkEnd = JavaCounters.allocatedBytes();
    owed.keySet().removeIf(this::hasEnded);
    accounted.keySet().removeIf(this::hasEnded);
  }

  private boolean hasEnded(long id) {
    return !atChunkStart.containsKey(id) && !atChunkEnd.containsKey(id);
  }

  void stop() {
    atStop = JavaCounters.allocatedBytes();
  }

  void correct(Collection<SampledThread> threads, long[] carrierIds) {
    TreeSet<Long> ofCarriers = new TreeSet<>();
    for (long id : carrierIds) {
      ofCarriers.add(atChunkStart.getOrDefault(id, 0L));
    }
    for (SampledThread thread : threads) {
      long first = thread.firstAllocationBytes();
      if (first > 0 && thread.isVirtual) {
        correctVirtual(thread, ofCarriers);
      } else if (first > 0) {
        correct(thread, first);
      }
    }
  }

  private void correct(SampledThread thread, long first) {
    long id = thread.javaId;
    boolean holdsWholeLife = first >= atChunkStart.getOrDefault(id, 0L);
    long surplus = (holdsWholeLife ? accounted : owed).getOrDefault(id, 0L);
    // One that weighs less cannot hold them: the JDK or another recording has left them out.
    if (first >= surplus) {
      thread.reduceFirstAllocation(surplus);
    }
    owed.remove(id);
    accounted.merge(id, thread.allocatedBytes(), Long::sum);
  }

  /**
   * The bytes are counted for carriers, and only a sample's size tells whose whole life it holds.
   */
  private static void correctVirtual(SampledThread thread, TreeSet<Long> ofCarriers) {
    Long wholeLife = ofCarriers.floor(thread.firstAllocationBytes());
    if (wholeLife != null) {
      ofCarriers.remove(wholeLife);
      thread.reduceFirstAllocation(wholeLife);
    }
  }
}
