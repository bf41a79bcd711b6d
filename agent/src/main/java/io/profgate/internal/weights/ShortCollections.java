package io.profgate.internal.weights;

/**
 * Collects garbage before live objects are listed, where that is quick. A dead object that was
 * promoted looks alive until the old generation is collected, and a cache then looks like a leak.
 */
final class ShortCollections {
  /** A full collection of so much takes a few tenths of a second at most. */
  private static final long MAX_SURVIVING_BYTES = 256 << 20;

  /** The application runs 200 times as long as it was paused, which is a cost of 0.5%. */
  private static final long RUNNING_PER_PAUSE = 200;

  private long lastUsedBytes = usedBytes();
  private long survivingBytes = lastUsedBytes;
  private long allowedFromNanos = System.nanoTime();

  private static long usedBytes() {
    Runtime runtime = Runtime.getRuntime();
    return runtime.totalMemory() - runtime.freeMemory();
  }

  /** A heap that has shrunk since the last look has just been collected. */
  void watchHeap() {
    long used = usedBytes();
    if (used < lastUsedBytes) {
      survivingBytes = used;
    }
    lastUsedBytes = used;
  }

  void collectIfQuick() {
    long startNanos = System.nanoTime();
    if (survivingBytes > MAX_SURVIVING_BYTES || startNanos - allowedFromNanos < 0) {
      return;
    }
    System.gc();
    allowedFromNanos = startNanos + RUNNING_PER_PAUSE * (System.nanoTime() - startNanos);
  }
}
