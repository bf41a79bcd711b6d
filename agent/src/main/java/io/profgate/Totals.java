package io.profgate;

import io.profgate.internal.jfr.SampleReader;

/** What was sampled on one thread or in one stack, over one period. */
public final class Totals {
  private final long[] amounts = new long[SampleReader.Measure.values().length];

  Totals() {}

  void add(SampleReader.Measure measure, long amount) {
    amounts[measure.ordinal()] += amount;
  }

  /** Samples taken while running, one for each {@code cpu.interval}. */
  public long cpuSamples() {
    return amounts[SampleReader.Measure.CPU_SAMPLES.ordinal()];
  }

  /**
   * Samples taken in any state, one for each {@code wall.interval}. Always 0 with the jfr engine.
   */
  public long wallSamples() {
    return amounts[SampleReader.Measure.WALL_SAMPLES.ordinal()];
  }

  /** Bytes allocated on the heap, as estimated from samples. */
  public long allocatedBytes() {
    return amounts[SampleReader.Measure.ALLOCATED_BYTES.ordinal()];
  }

  /** The recorded waits for monitors and locks, in nanoseconds. */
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
