package io.profgate.internal.weights;

import io.profgate.internal.jfr.SampledThread;
import io.profgate.internal.jfr.Sampling;
import java.util.Collection;
import java.util.Map;

/**
 * Before Java 25, the JVM's heap sampler also counts the unused end of each TLAB as allocated. With
 * many threads and mid-sized objects, it so picks a sixth too many. This compares the samples with
 * the bytes that the JVM has counted for the same threads.
 */
final class AllocationScale {
  private static final int FIRST_JAVA_WITH_A_HEAP_SAMPLER = 11;
  private static final int FIRST_JAVA_THAT_COUNTS_RIGHT = 25;

  /** With fewer, chance is off by more than the sampler is. */
  private static final int ENOUGH_SAMPLES = 100;

  /** A difference beyond this has another cause, such as threads that are left out by a filter. */
  private static final double MOST_CORRECTION = 0.35;

  private Map<Long, Long> counted = JavaCounters.allocatedBytes();
  private Map<Long, Long> sinceLastCut;

  static boolean isNeeded() {
    long version = Sampling.runningJavaVersion();
    return version >= FIRST_JAVA_WITH_A_HEAP_SAMPLER && version < FIRST_JAVA_THAT_COUNTS_RIGHT;
  }

  void measure() {
    Map<Long, Long> earlier = counted;
    counted = JavaCounters.allocatedBytes();
    sinceLastCut = JavaCounters.growth(earlier, counted);
  }

  /** For a chunk that lasted this share of the time between the last two measurings. */
  void stateIn(Sampling sampling, Collection<SampledThread> threads, double share) {
    long interval = threads.stream().mapToLong(SampledThread::pickingInterval).max().orElse(0);
    // A virtual thread's bytes are counted for its carrier, which its samples may not name.
    if (interval == 0 || sinceLastCut == null || sampling.carrierThreads > 0) {
      return;
    }
    long samples = 0;
    double sampledBytes = 0;
    for (SampledThread thread : threads) {
      if (sinceLastCut.containsKey(thread.javaId)) {
        samples += thread.pickedObjects();
        sampledBytes += thread.pickedBytes(interval);
      }
    }
    double trueBytes = share * JavaCounters.sum(sinceLastCut);
    if (samples >= ENOUGH_SAMPLES && Math.abs(trueBytes / sampledBytes - 1) <= MOST_CORRECTION) {
      sampling.allocationPermille = Math.round(1000 * trueBytes / sampledBytes);
    }
  }
}
