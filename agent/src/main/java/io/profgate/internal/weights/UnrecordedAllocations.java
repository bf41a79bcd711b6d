package io.profgate.internal.weights;

import io.profgate.internal.jfr.SampledThread;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/**
 * The JDK weighs an allocation sample by all that its thread has allocated since its last one, also
 * while nothing was recorded. This takes those bytes off the thread's next sample.
 */
final class UnrecordedAllocations {
  private Map<Long, Long> atStop = Collections.emptyMap();
  private Map<Long, Long> owed = new HashMap<>();

  /** Nothing has been recorded since the last stop, or the last call. */
  void start() {
    Map<Long, Long> now = JavaCounters.allocatedBytes();
    Map<Long, Long> unrecorded = JavaCounters.growth(atStop, now);
    atStop = now;
    // Only the threads that are still alive.
    unrecorded.replaceAll((id, bytes) -> bytes + owed.getOrDefault(id, 0L));
    owed = unrecorded;
  }

  void stop() {
    atStop = JavaCounters.allocatedBytes();
  }

  void correct(SampledThread thread) {
    if (thread.hasAllocationSample() && owed.containsKey(thread.javaId)) {
      thread.reduceFirstAllocation(owed.remove(thread.javaId));
    }
  }
}
