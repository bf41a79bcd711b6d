package io.profgate.internal.weights;

import io.profgate.internal.base.Log;

/**
 * Tells the user when wall samples are biased. The wall sampler needs a core too, and where all are
 * taken it tends to get the one of a thread that has just stopped computing. The fewer the cores,
 * the more that one thread counts.
 */
final class CoreShortage {
  /** Starting a JVM fills the cores for a while, which says nothing of the service. */
  private static final int CUTS_IN_A_ROW = 2;

  private static final double MOST_WAITING_SHARE = 0.25;
  private static final long LEAST_RUNNING_NANOS = 1_000_000_000;

  private int shortCuts;
  private boolean hasTold;

  void note(CpuUse use) {
    boolean isShort =
        JavaCounters.sum(use.byThread) >= LEAST_RUNNING_NANOS
            && use.waitingShare > MOST_WAITING_SHARE;
    shortCuts = isShort ? shortCuts + 1 : 0;
    if (shortCuts < CUTS_IN_A_ROW || hasTold) {
      return;
    }
    hasTold = true;
    Log.info(
        "threads wait for a core for "
            + Math.round(100 * use.waitingShare)
            + "% as long as they run, and so does the wall sampler: the wall time of short calls"
            + " that compute may be up to a quarter too low, while their CPU time is right");
  }
}
