package io.profgate.internal.engine;

/**
 * Plans the profiler's runs while it follows objects. It lists them only at a stop, and then
 * forgets them. A cache looks like a leak until a run outlasts its entries, so each run is twice as
 * long as the one before.
 */
final class LiveRuns {
  private static final int CUTS_IN_THE_FIRST_RUN = 6;

  /** The profiler's storage of stacks only grows during a run. This is 16 minutes by default. */
  private static final int MAX_CUTS_IN_A_RUN = 96;

  /** The profiler follows 1,024, and the heap may grow meanwhile. */
  private static final int FOLLOWED_OBJECTS = 768;

  /** The next run is up to twice as long, and its load may be higher. */
  private static final double NEXT_RUN_ALLOCATES = 2.5;

  private int plannedCuts = CUTS_IN_THE_FIRST_RUN;
  private int cuts;
  private double bytesInRun;
  private int chunksInRun;
  private double expectedBytes = Double.MAX_VALUE;

  boolean isLastCut() {
    return cuts + 1 >= plannedCuts;
  }

  void noteCut() {
    cuts++;
  }

  void noteAllocated(double bytesInChunk) {
    bytesInRun += bytesInChunk;
    chunksInRun++;
  }

  void endRun() {
    if (chunksInRun > 0) {
      expectedBytes = NEXT_RUN_ALLOCATES * plannedCuts * bytesInRun / chunksInRun;
    }
    if (isLastCut()) {
      plannedCuts = Math.min(2 * plannedCuts, MAX_CUTS_IN_A_RUN);
    }
    cuts = 0;
    bytesInRun = 0;
    chunksInRun = 0;
  }

  /**
   * The least interval at which all sampled objects can be followed. Garbage takes up places too
   * until it is collected, so they must cover the heap, or all that the run allocates if that is
   * less.
   */
  long leastInterval(long heapBytes) {
    return (long) (Math.min(heapBytes, expectedBytes) / FOLLOWED_OBJECTS);
  }
}
