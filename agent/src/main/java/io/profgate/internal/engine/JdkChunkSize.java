package io.profgate.internal.engine;

/**
 * Estimates the size of the chunk under way, which the JDK's recorder does not tell. The less room
 * there is, the sooner a chunk is cut, so that even the largest possible one fits.
 */
final class JdkChunkSize {
  /** 800 samples a second, each with a stack of its own, of 2,048 frames at 10 bytes. */
  private static final double WORST_BYTES_PER_SECOND = 16 << 20;

  /** What a busy service records, for the first chunk. */
  private static final double USUAL_BYTES_PER_SECOND = 256 << 10;

  /** How many times larger than expected a chunk may turn out. */
  private static final int MARGIN = 4;

  private static final long MIN_RESERVED_BYTES = 4 << 20;

  /** The recorder's buffers hold 10 MB of events, and then lose the oldest. */
  private static final long FULL_BYTES = 4 << 20;

  /** The longest that the last chunk's rate is trusted. */
  private static final double MAX_SECONDS = 60;

  /** Early cuts come no sooner than every half second, and this allows for their being late. */
  private static final double SHORTEST_SECONDS = 2;

  private volatile double bytesPerSecond = USUAL_BYTES_PER_SECOND;
  private volatile long startNanos;

  void beginChunk() {
    startNanos = System.nanoTime();
  }

  void learn(long bytes, long nanos) {
    // Much of a short chunk is metadata, which does not grow with time.
    bytesPerSecond = bytes / Math.max(1, nanos / 1e9);
  }

  /** The age of the chunk under way. */
  long nanos() {
    return System.nanoTime() - startNanos;
  }

  private double seconds() {
    return nanos() / 1e9;
  }

  private long expectedBytes() {
    return (long) (bytesPerSecond * Math.max(1, seconds()));
  }

  long worstBytes() {
    return (long) (WORST_BYTES_PER_SECOND * Math.max(1, seconds()));
  }

  long bytesToReserve() {
    return Math.max(MIN_RESERVED_BYTES, MARGIN * Math.min(expectedBytes(), FULL_BYTES * 2));
  }

  /** Whether to cut now, while the chunk is sure to fit. */
  boolean isFull(long roomBytes) {
    return worstBytes() >= roomBytes || expectedBytes() > FULL_BYTES || seconds() > MAX_SECONDS;
  }

  /** Whether it is safe to write the chunk. It is not when the room has suddenly shrunk. */
  boolean fitsIn(long roomBytes) {
    double overdueSeconds = seconds() - SHORTEST_SECONDS;
    return roomBytes >= MARGIN * expectedBytes()
        && roomBytes >= WORST_BYTES_PER_SECOND * Math.min(overdueSeconds, MAX_SECONDS);
  }
}
