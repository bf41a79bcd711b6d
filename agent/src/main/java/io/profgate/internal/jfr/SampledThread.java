package io.profgate.internal.jfr;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/** One thread's samples in a chunk that is being edited. It holds those that may still change. */
public final class SampledThread {
  /**
   * A thread that gets its core back often has both samplers' signals waiting. The CPU sampler's
   * handler then runs on top of the wall sampler's and sees nothing else, a few microseconds before
   * the wall sample.
   */
  private static final long MAX_NANOS_BETWEEN_HANDLERS = 100_000;

  private static final int FEWEST_GAPS = 8;

  /** An event that is not written yet. */
  static final class Held {
    final Layout layout;
    final long[] values;
    final Layout.Role role;

    Held(Layout layout, long[] values) {
      this.layout = layout;
      this.values = values;
      role = layout.role(values);
    }

    long start() {
      return values[layout.start];
    }

    long end() {
      return start() + (layout.timeSpan < 0 ? 0 : values[layout.timeSpan]);
    }
  }

  /** Its key in the chunk's pool. */
  public final long key;

  public long nativeId;
  public long javaId;
  public boolean isVirtual;

  /** A carrier holds all its samples, which mostly belong to virtual threads. */
  final boolean isCarrier;

  final SampleTimes times;
  private final List<Held> carried = new ArrayList<>();
  private final JfrChunk chunk;
  private final List<long[]> cpuSamples = new ArrayList<>();
  private Layout cpuLayout;
  private long[] firstAllocation;
  private Layout allocationLayout;
  private long allocatedBytes;
  private boolean ranNativeCode;
  private final LongStream.Builder pickedSizes = LongStream.builder();
  private int pickedObjects;
  private long pickingInterval;

  SampledThread(long key, JfrChunk chunk, boolean isCarrier) {
    this.isCarrier = isCarrier;
    this.key = key;
    this.chunk = chunk;
    times = new SampleTimes(key);
    // async-profiler's key is the native ID, also of a thread that its pool leaves out.
    nativeId = key;
  }

  /** Returns whether the sample is held until {@link #writeHeld}. */
  boolean add(Layout layout, long[] values, Output out) {
    boolean isHeld = note(layout, values, out);
    if (isHeld || !isCarrier || layout.role(values) == Layout.Role.OTHER) {
      return isHeld;
    }
    carried.add(new Held(layout, layout.copyOf(values)));
    return true;
  }

  private boolean note(Layout layout, long[] values, Output out) {
    switch (layout.role(values)) {
      case CPU:
        cpuLayout = layout;
        cpuSamples.add(layout.copyOf(values));
        return true;
      case WALL:
        lendStack(layout, values);
        return false;
      case NATIVE_CODE:
        ranNativeCode = true;
        return false;
      case ALLOCATION_IN_TLAB:
        addPicked(values[layout.objectSize], values[layout.weight]);
        return false;
      case ALLOCATION_SINCE_LAST:
        allocatedBytes += values[layout.weight];
        return holdIfFirst(layout, values, out);
      default:
        return false;
    }
  }

  /** async-profiler records the larger of the object's size and the interval as the TLAB's size. */
  private void addPicked(long size, long tlabSize) {
    if (tlabSize > size) {
      pickingInterval = tlabSize;
    }
    pickedObjects++;
    pickedSizes.add(size);
  }

  private void lendStack(Layout wall, long[] values) {
    if (cpuSamples.isEmpty()) {
      return;
    }
    long[] cpu = cpuSamples.get(cpuSamples.size() - 1);
    long nanos = chunk.toNanos(values[wall.start] - cpu[cpuLayout.start]);
    if (nanos >= 0 && nanos <= MAX_NANOS_BETWEEN_HANDLERS) {
      cpu[cpuLayout.stack] = values[wall.stack];
    }
  }

  /** The JDK writes a thread's buffers in no fixed order. */
  private boolean holdIfFirst(Layout layout, long[] values, Output out) {
    if (firstAllocation != null && values[layout.start] >= firstAllocation[layout.start]) {
      return false;
    }
    if (firstAllocation != null) {
      out.event(layout.type.id, firstAllocation);
    }
    allocationLayout = layout;
    firstAllocation = layout.copyOf(values);
    return true;
  }

  /** A carrier's samples, which the caller must write. */
  List<Held> takeHeld() {
    List<Held> all = new ArrayList<>(carried);
    cpuSamples.forEach(values -> all.add(new Held(cpuLayout, values)));
    carried.clear();
    cpuSamples.clear();
    return all;
  }

  void writeHeld(Output out) {
    cpuSamples.forEach(values -> out.event(cpuLayout.type.id, values));
    if (firstAllocation != null) {
      out.event(allocationLayout.type.id, firstAllocation);
    }
  }

  public int cpuSamples() {
    return cpuSamples.size();
  }

  /** Whether the JDK's sampler met it outside Java code. */
  public boolean ranNativeCode() {
    return ranNativeCode;
  }

  /** The lower quartile of the distances between its CPU samples; 0 if there are too few. */
  public long shortCpuGapNanos() {
    long[] ticks = cpuSamples.stream().mapToLong(values -> values[cpuLayout.start]).toArray();
    if (ticks.length <= FEWEST_GAPS) {
      return 0;
    }
    Arrays.sort(ticks);
    long[] gaps = new long[ticks.length - 1];
    Arrays.setAll(gaps, i -> ticks[i + 1] - ticks[i]);
    Arrays.sort(gaps);
    return chunk.toNanos(gaps[gaps.length / 4]);
  }

  public int pickedObjects() {
    return pickedObjects;
  }

  /** The heap sampler's interval; 0 if all its picked objects are larger, and so do not tell. */
  public long pickingInterval() {
    return pickingInterval;
  }

  /** What the objects that the heap sampler picked stand for. It can be asked once. */
  public double pickedBytes(long interval) {
    return pickedSizes
        .build()
        .mapToDouble(size -> WeighedSamples.bytesOfPickedObject(size, interval))
        .sum();
  }

  /** The weight of the first of the JDK's allocation samples; 0 if it has none. */
  public long firstAllocationBytes() {
    return firstAllocation == null ? 0 : firstAllocation[allocationLayout.weight];
  }

  /** The weight of all of them. */
  public long allocatedBytes() {
    return allocatedBytes;
  }

  public void reduceFirstAllocation(long bytes) {
    firstAllocation[allocationLayout.weight] -= bytes;
    allocatedBytes -= bytes;
  }
}
