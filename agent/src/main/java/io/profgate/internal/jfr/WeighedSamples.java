package io.profgate.internal.jfr;

import io.profgate.internal.jfr.Layout.Role;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The samples of one of the agent's chunks, each with what it stands for. These are the rules of
 * the gateway's formats/jfr/weights, for the readers that have no gateway before them.
 */
final class WeighedSamples {
  private static final long DEFAULT_PICKING_BYTES = 524_287;
  private static final long DEFAULT_CPU_NANOS = 10_000_000;
  private static final int FIRST_JAVA_THAT_UNMOUNTS_AT_MONITORS = 24;

  /** An event, and its amount in nanoseconds or bytes. */
  static final class Sample {
    final Layout layout;
    final long[] values;
    final Role role;
    long amount;

    Sample(Layout layout, long[] values) {
      this.layout = layout;
      this.values = values;
      role = layout.role(values);
    }

    long thread() {
      return values[layout.thread];
    }

    long stack() {
      return values[layout.stack];
    }

    long start() {
      return values[layout.start];
    }

    long field(String name) {
      return values[layout.type.indexOf(name)];
    }
  }

  final List<Sample> samples = new ArrayList<>();
  final Names names;
  final Sampling sampling;
  final long cpuIntervalNanos;
  final long wallIntervalNanos;
  private final long allocBytes;
  private final long mallocBytes;
  private final long lockNanos;
  private final JfrChunk chunk;
  private final Map<String, String> settings = new HashMap<>();
  private final Map<Long, Layout> layouts = new HashMap<>();

  WeighedSamples(JfrChunk chunk) {
    this.chunk = chunk;
    names = new Names(chunk);
    sampling = Sampling.statedIn(chunk);
    chunk.forEachEvent(this::read);
    cpuIntervalNanos =
        sampling.cpuIntervalNanos > 0 ? sampling.cpuIntervalNanos : DEFAULT_CPU_NANOS;
    wallIntervalNanos = Math.max(1, setting("wall"));
    allocBytes = setting("alloc");
    mallocBytes = setting("nativemem");
    lockNanos = Math.max(setting("lock"), sampling.lockIntervalNanos);
    samples.removeIf(this::isUnreliable);
    samples.forEach(sample -> sample.amount = amountOf(sample));
    samples.stream()
        .filter(sample -> sample.role == Role.WALL && !names.isAddedThread(sample.thread()))
        .collect(Collectors.groupingBy(Sample::thread))
        .values()
        .forEach(new WallTime(chunk, wallIntervalNanos)::weigh);
  }

  /** Null for what is no event. */
  Layout layout(long typeId) {
    return typeId <= JfrChunk.CHECKPOINT_TYPE
        ? null
        : layouts.computeIfAbsent(
            typeId, id -> new Layout(chunk.metadata.type(id), chunk.metadata));
  }

  private void read(long typeId, Input body, int from, int to) {
    Layout layout = layout(typeId);
    if (layout != null && layout.isSample) {
      Sample sample = new Sample(layout, body.fields(layout.type, null));
      if (sample.role != Role.OTHER && sample.role != Role.NATIVE_CODE) {
        samples.add(sample);
      }
    } else if (layout != null && layout.isSetting && !chunk.metadata.isFromJdk()) {
      long[] values = body.fields(layout.type, null);
      settings.put(
          chunk.at(values[layout.type.indexOf("name")]).string(),
          chunk.at(values[layout.type.indexOf("value")]).string());
    }
  }

  /** One of async-profiler's settings; 0 if it is absent. */
  private long setting(String name) {
    String text = settings.get(name);
    return text != null && text.matches("\\d{1,18}") ? Long.parseLong(text) : 0;
  }

  /** Whether async-profiler was asked for waits, of which it misses some that wall samples show. */
  boolean asksProfilerForLocks() {
    return settings.containsKey("lock");
  }

  private boolean isUnreliable(Sample sample) {
    if (sample.role == Role.LIVE_OBJECT) {
      return sample.field("allocationTime") - sampling.collectedUntilTicks > 0;
    }
    // async-profiler takes the start of such a wait from whichever carrier it ends on.
    return sample.role == Role.MONITOR
        && sampling.javaVersion >= FIRST_JAVA_THAT_UNMOUNTS_AT_MONITORS
        && !chunk.metadata.isFromJdk()
        && !names.isAddedThread(sample.thread())
        && names.stack(sample.stack()).contains("java.lang.VirtualThread.run");
  }

  private long amountOf(Sample sample) {
    long recorded = sample.layout.weight < 0 ? 1 : sample.values[sample.layout.weight];
    switch (sample.role) {
      case CPU:
        return sampling.cpuWeightsByThread.getOrDefault(sample.thread(), cpuWeightNanos());
      case WALL:
        return recorded * wallIntervalNanos;
      case ALLOCATION_IN_TLAB:
        return bytesOfNewTlab(recorded, sample.field("allocationSize"));
      case ALLOCATION_OUTSIDE_TLAB:
        return Math.max(recorded, allocBytes);
      case MALLOC:
        return Math.max(recorded, mallocBytes);
      case MONITOR:
      case PARK:
        return Math.max(chunk.toNanos(recorded), lockNanos);
      default:
        return recorded;
    }
  }

  private long cpuWeightNanos() {
    return sampling.cpuWeightNanos > 0 ? sampling.cpuWeightNanos : cpuIntervalNanos;
  }

  private long bytesOfNewTlab(long recorded, long size) {
    long interval = allocBytes > 0 ? allocBytes : DEFAULT_PICKING_BYTES;
    if (chunk.metadata.isFromJdk() || recorded != Math.max(size, interval)) {
      return Math.max(recorded, allocBytes);
    }
    double scale = sampling.allocationPermille > 0 ? sampling.allocationPermille / 1000.0 : 1;
    return (long) (scale * bytesOfPickedObject(size, interval));
  }

  /** From Java 11 on, the JVM picks an object with the chance 1 - e^(-size / interval). */
  static double bytesOfPickedObject(long size, long interval) {
    return size / -Math.expm1(-(double) Math.max(size, 1) / interval);
  }
}
