package io.profgate.internal.weights;

import io.profgate.internal.jfr.ChunkEditor;
import io.profgate.internal.jfr.Sampling;
import io.profgate.internal.settings.Event;
import java.util.Set;
import java.util.function.LongUnaryOperator;

/**
 * Measures what only the JVM can know of what its samples stand for, and states it in each chunk.
 * Only the session's thread uses it.
 */
public final class Calibration {
  private final UnrecordedAllocations unrecorded = new UnrecordedAllocations();
  private final CoreShortage shortage = new CoreShortage();
  private boolean isJdkRecorder;
  private boolean samplesWallTime;
  private boolean correctsAllocations;
  private long cpuIntervalNanos;
  private CpuMeter meter;
  private CpuUse use;
  private AllocationScale allocationScale;
  private CollectionWatch collections;
  private ShortCollections shortCollections;
  private long collectedUntilNanos;

  /** Follows an engine's start. The JDK's recorder samples only Java threads. */
  public void start(Set<Event> events, boolean isJdkRecorder, long cpuInterval) {
    this.isJdkRecorder = isJdkRecorder;
    samplesWallTime = events.contains(Event.WALL);
    cpuIntervalNanos = cpuInterval;
    meter = events.contains(Event.CPU) ? new CpuMeter(isJdkRecorder) : null;
    collections = events.contains(Event.LIVE) ? new CollectionWatch() : null;
    if (collections != null && shortCollections == null) {
      shortCollections = new ShortCollections();
    }
    boolean usesHeapSampler = !isJdkRecorder && events.contains(Event.ALLOC);
    allocationScale = usesHeapSampler && AllocationScale.isNeeded() ? new AllocationScale() : null;
    correctsAllocations = isJdkRecorder && events.contains(Event.ALLOC);
    if (correctsAllocations) {
      unrecorded.start();
    }
  }

  public void tick() {
    if (collections != null) {
      collections.leaveMark();
      shortCollections.watchHeap();
    }
  }

  /** Comes before live objects are listed. {@code choice} is null if the user has made none. */
  public void collectGarbage(Boolean choice) {
    tick();
    if (choice == null && collections != null) {
      shortCollections.collectIfQuick();
    } else if (Boolean.TRUE.equals(choice)) {
      System.gc();
    }
  }

  /** Comes just before a cut, or a stop. */
  public void measure() {
    use = meter == null ? null : meter.read();
    if (use != null && samplesWallTime) {
      shortage.note(use);
    }
    if (allocationScale != null) {
      allocationScale.measure();
    }
    if (correctsAllocations) {
      unrecorded.measure();
    }
    if (collections != null) {
      collectedUntilNanos = collections.collectedUntilNanos();
    }
  }

  /** For a cut that gave no chunk, since the recorder has only now begun. */
  public void skip() {
    if (correctsAllocations) {
      unrecorded.start();
    }
  }

  public void stop() {
    if (correctsAllocations) {
      unrecorded.stop();
    }
  }

  /** For a chunk that lasted this share of the time between the last two measurings. */
  public void apply(
      ChunkEditor.Draft draft, long durationNanos, double share, LongUnaryOperator toTicks) {
    Sampling sampling = draft.sampling();
    sampling.cpuIntervalNanos = cpuIntervalNanos;
    long[] carrierIds = JavaCounters.carrierIds();
    sampling.carrierThreads = carrierIds.length;
    // With no clock to read, the gateway goes by the interval.
    if (use != null && !use.byThread.isEmpty()) {
      new CpuWeights(
              draft.threads(), use.part(share), cpuIntervalNanos, durationNanos, isJdkRecorder)
          .stateIn(sampling);
    }
    if (allocationScale != null) {
      allocationScale.stateIn(sampling, draft.threads(), share);
    }
    if (correctsAllocations) {
      unrecorded.correct(draft.threads(), carrierIds);
    }
    if (collections != null) {
      sampling.collectedUntilTicks = toTicks.applyAsLong(collectedUntilNanos);
    }
  }
}
