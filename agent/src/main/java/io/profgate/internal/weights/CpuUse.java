package io.profgate.internal.weights;

import java.util.HashMap;
import java.util.Map;

/** The CPU time that was really used while a chunk was recorded. */
final class CpuUse {
  /** Nanoseconds, for each thread that was alive at the end. */
  final Map<Long, Long> byThread;

  /** Whether those are native thread IDs, and not Java's. */
  final boolean hasNativeIds;

  /** The name of each thread's pool. Empty for native IDs. */
  final Map<Long, String> pools;

  /** Of the threads that had ended by then; -1 if unknown. */
  final long endedNanos;

  /** The time that threads waited for a core, over the time that they ran; 0 if unknown. */
  double waitingShare;

  CpuUse(Map<Long, Long> byThread, boolean hasNativeIds, Map<Long, String> pools, long endedNanos) {
    this.pools = pools;
    this.byThread = byThread;
    this.hasNativeIds = hasNativeIds;
    this.endedNanos = endedNanos;
  }

  /** For one of several chunks that came of one cut. */
  CpuUse part(double share) {
    Map<Long, Long> parts = new HashMap<>();
    byThread.forEach((id, nanos) -> parts.put(id, (long) (nanos * share)));
    CpuUse part =
        new CpuUse(parts, hasNativeIds, pools, endedNanos < 0 ? -1 : (long) (endedNanos * share));
    part.waitingShare = waitingShare;
    return part;
  }
}
