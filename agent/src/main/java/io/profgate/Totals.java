package io.profgate;

import io.profgate.internal.jfr.SampleReader;

/** What was sampled on one thread or in one stack, over one period. */
public final class Totals {
  private final long[] amounts = new long[SampleReader.Measure.values().length];

  Totals() {}

  void add(SampleReader.Measure measure, long amount) {
    amounts[measure.ordinal()] += amount;
  }

  /** CPU time, in nanoseconds. */
  public long cpuNanos() {
    return amounts[SampleReader.Measure.CPU_NANOS.ordinal()];
  }

  /** Time in any state, in nanoseconds. Always 0 with the jfr engine. */
  public long wallNanos() {
    return amounts[SampleReader.Measure.WALL_NANOS.ordinal()];
  }

  /** {@link #cpuNanos}, as one sample for each {@code cpu.interval}. */
  public long cpuSamples() {
    return amounts[SampleReader.Measure.CPU_SAMPLES.ordinal()];
  }

  /** {@link #wallNanos}, as one sample for each {@code wall.interval}. */
  public long wallSamples() {
    return amounts[SampleReader.Measure.WALL_SAMPLES.ordinal()];
  }

  /** Bytes allocated on the heap, as estimated from samples. */
  public long allocatedBytes() {
    return amounts[SampleReader.Measure.ALLOCATED_BYTES.ordinal()];
  }

  /** Time spent waiting for monitors and locks, in nanoseconds, as estimated from samples. */
  public long lockNanos() {
    return amounts[SampleReader.Measure.LOCK_NANOS.ordinal()];
  }

  @Override
  public String toString() {
    return "cpuSamples="
        + cpuSamples()
        + " wallSamples="
        + wallSamples()
        + " allocatedBytes="
        + allocatedBytes()
        + " lockNanos="
        + lockNanos();
  }
}
