package io.profgate.internal.weights;

import java.util.Collections;
import java.util.Map;

/** Reads the CPU clocks of the threads that an engine can sample, from one cut to the next. */
final class CpuMeter {
  private final KernelClocks kernel = new KernelClocks();
  private final boolean hasKernelClocks = kernel.areAvailable();
  private final boolean usesNativeIds;
  private Map<Long, Long> tasks = Collections.emptyMap();
  private Map<Long, Long> javaThreads = Collections.emptyMap();
  private long processNanos;

  CpuMeter(boolean samplesOnlyJava) {
    usesNativeIds = hasKernelClocks && !samplesOnlyJava;
    read();
  }

  /** The use since the last call. */
  CpuUse read() {
    Map<Long, Long> byTask = Collections.emptyMap();
    long endedNanos = -1;
    double waitingShare = 0;
    if (hasKernelClocks) {
      Map<Long, Long> earlierTasks = tasks;
      long earlierNanos = processNanos;
      Map<Long, Long> earlierWaits = kernel.waits();
      tasks = kernel.threads();
      processNanos = kernel.process();
      byTask = JavaCounters.growth(earlierTasks, tasks);
      long runningNanos = JavaCounters.sum(byTask);
      long waitingNanos = JavaCounters.sum(JavaCounters.growth(earlierWaits, kernel.waits()));
      waitingShare = (double) waitingNanos / Math.max(runningNanos, 1);
      if (processNanos >= 0 && earlierNanos >= 0) {
        endedNanos = Math.max(0, processNanos - earlierNanos - runningNanos);
      }
    }
    CpuUse use =
        usesNativeIds
            ? new CpuUse(byTask, true, Collections.emptyMap(), endedNanos)
            : readJavaThreads(endedNanos);
    use.waitingShare = waitingShare;
    return use;
  }

  private CpuUse readJavaThreads(long endedNanos) {
    Map<Long, Long> earlierThreads = javaThreads;
    javaThreads = JavaCounters.cpuNanos();
    return new CpuUse(
        JavaCounters.growth(earlierThreads, javaThreads), false, JavaCounters.pools(), endedNanos);
  }
}
