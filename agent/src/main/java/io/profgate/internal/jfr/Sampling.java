package io.profgate.internal.jfr;

import java.util.Map;
import java.util.TreeMap;

/** What a chunk's samples stand for, beyond what the recorder says. 0 states nothing. */
public final class Sampling {
  static final String EVENT = "profgate.Sampling";
  static final String THREAD_EVENT = "profgate.ThreadSampling";

  /** For the threads whose samples do not weigh {@link #cpuWeightNanos}, by their key. */
  public final Map<Long, Long> cpuWeightsByThread = new TreeMap<>();

  /** As it was asked for. */
  public long cpuIntervalNanos;

  public long cpuWeightNanos;
  public long unsampledCpuNanos;
  public long collectedUntilTicks;

  /** Only those whose virtual threads the agent does not follow. */
  public long carrierThreads;

  /** The weight of the heap sampler's samples, in thousandths of their usual one. */
  public long allocationPermille;

  /** Where the agent has thinned the JDK's lock events. */
  long lockIntervalNanos;

  long javaVersion = runningJavaVersion();

  public static long runningJavaVersion() {
    String version = System.getProperty("java.specification.version", "");
    return version.matches("\\d{1,4}") ? Long.parseLong(version) : 8;
  }

  static Sampling statedIn(JfrChunk chunk) {
    Sampling stated = new Sampling();
    String[] fields = {
      "cpuWeight",
      "unsampledCpuTime",
      "lockInterval",
      "collectedUntil",
      "javaVersion",
      "cpuInterval",
      "carrierThreads",
      "allocationPermille"
    };
    for (long[] row : chunk.numbers(EVENT, fields)) {
      stated.cpuWeightNanos = row[0];
      stated.unsampledCpuNanos = row[1];
      stated.lockIntervalNanos = row[2];
      stated.collectedUntilTicks = row[3];
      stated.javaVersion = row[4];
      stated.cpuIntervalNanos = row[5];
      stated.carrierThreads = row[6];
      stated.allocationPermille = row[7];
    }
    for (long[] row : chunk.numbers(THREAD_EVENT, "eventThread", "cpuWeight")) {
      stated.cpuWeightsByThread.put(row[0], row[1]);
    }
    return stated;
  }

  void write(Output out, long typeId, long threadTypeId, long ticks) {
    out.event(
        typeId,
        ticks,
        cpuWeightNanos,
        unsampledCpuNanos,
        lockIntervalNanos,
        collectedUntilTicks,
        javaVersion,
        cpuIntervalNanos,
        carrierThreads,
        allocationPermille);
    cpuWeightsByThread.forEach((key, weight) -> out.event(threadTypeId, ticks, key, weight));
  }
}
