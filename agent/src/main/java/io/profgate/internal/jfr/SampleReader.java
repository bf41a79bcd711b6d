package io.profgate.internal.jfr;

import io.profgate.internal.jfr.WeighedSamples.Sample;
import java.util.Comparator;
import java.util.List;

/** Decodes a chunk's samples, with their threads and stacks. Only listeners pay for this. */
public final class SampleReader {
  /** What a sample's amount measures. Time is also given in whole intervals. */
  public enum Measure {
    CPU_SAMPLES,
    CPU_NANOS,
    WALL_SAMPLES,
    WALL_NANOS,
    ALLOCATED_BYTES,
    LOCK_NANOS
  }

  /** Receives samples. Equal stack keys give the same list, leaf first. */
  public interface Visitor {
    void visit(long threadId, String threadName, List<String> frames, Measure measure, long amount);
  }

  private static final String STAMPED_LOCK = "java.util.concurrent.locks.StampedLock.";

  private final WeighedSamples weighed;
  private final Names names;
  private final WholeUnits cpuIntervals;
  private final WholeUnits wallIntervals;

  public SampleReader(JfrChunk chunk) {
    weighed = new WeighedSamples(chunk);
    names = weighed.names;
    cpuIntervals = new WholeUnits(weighed.cpuIntervalNanos);
    wallIntervals = new WholeUnits(weighed.wallIntervalNanos);
  }

  public void read(Visitor visitor) {
    // In this order, rounding moves less than one interval out of each thread's stack.
    weighed.samples.sort(Comparator.comparingLong(Sample::stack).thenComparingLong(Sample::thread));
    weighed.samples.forEach(sample -> read(sample, visitor));
  }

  private void read(Sample sample, Visitor visitor) {
    switch (sample.role) {
      case CPU:
        emit(sample, Measure.CPU_NANOS, sample.amount, visitor);
        emit(sample, Measure.CPU_SAMPLES, cpuIntervals.of(sample.amount), visitor);
        break;
      case WALL:
        emit(sample, Measure.WALL_NANOS, sample.amount, visitor);
        emit(sample, Measure.WALL_SAMPLES, wallIntervals.of(sample.amount), visitor);
        if (weighed.asksProfilerForLocks() && awaitsStampedLock(sample)) {
          emit(sample, Measure.LOCK_NANOS, sample.amount, visitor);
        }
        break;
      case ALLOCATION_IN_TLAB:
      case ALLOCATION_OUTSIDE_TLAB:
      case ALLOCATION_SINCE_LAST:
        emit(sample, Measure.ALLOCATED_BYTES, sample.amount, visitor);
        break;
      case MONITOR:
        emit(sample, Measure.LOCK_NANOS, sample.amount, visitor);
        break;
      case PARK:
        if (isLock(names.className(sample.field("parkedClass")))) {
          emit(sample, Measure.LOCK_NANOS, sample.amount, visitor);
        }
        break;
      default:
        break;
    }
  }

  /** Threads also park for queues, futures and conditions, which is not contention. */
  private static boolean isLock(String blocker) {
    return blocker.contains("Lock") || blocker.contains("Semaphore");
  }

  /** async-profiler has no event for such a wait. */
  private boolean awaitsStampedLock(Sample sample) {
    List<String> frames = names.stack(sample.stack());
    return frames.contains(STAMPED_LOCK + "acquireWrite")
        || frames.contains(STAMPED_LOCK + "acquireRead");
  }

  private void emit(Sample sample, Measure measure, long amount, Visitor visitor) {
    long thread = sample.thread();
    visitor.visit(
        names.javaThreadId(thread),
        names.thread(thread),
        names.stack(sample.stack()),
        measure,
        amount);
  }
}
