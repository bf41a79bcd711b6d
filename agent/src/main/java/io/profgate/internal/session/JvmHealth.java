package io.profgate.internal.session;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Streams;
import io.profgate.internal.jfr.ChunkEditor;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryUsage;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.LongUnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads memory once a second and listens for GC pauses, for the next chunk. */
final class JvmHealth {
  private static final long READING_INTERVAL_NANOS = 1_000_000_000;
  private static final int MAX_READINGS = 4096;
  private static final Pattern RESIDENT = Pattern.compile("VmRSS:\\s*(\\d+) kB");

  private final Map<Long, long[]> readings = new LinkedHashMap<>();
  private final GcPauses pauses = new GcPauses();
  private final MemoryPoolMXBean metaspace;
  private long lastReadingNanos = System.nanoTime() - READING_INTERVAL_NANOS;

  private JvmHealth() {
    metaspace =
        ManagementFactory.getMemoryPoolMXBeans().stream()
            .filter(pool -> pool.getName().equals("Metaspace"))
            .findFirst()
            .orElse(null);
    pauses.open();
  }

  /** Null in a runtime image without the management modules. */
  static JvmHealth open() {
    try {
      Class.forName("com.sun.management.GarbageCollectionNotificationInfo");
      return new JvmHealth();
    } catch (ClassNotFoundException | LinkageError e) {
      Log.warnOnce(
          "health",
          "chunks will hold no memory or GC figures, which need the jdk.management module");
      return null;
    }
  }

  void close() {
    pauses.close();
  }

  void clear() {
    readings.clear();
    pauses.clear();
  }

  void readIfDue() {
    if (System.nanoTime() - lastReadingNanos >= READING_INTERVAL_NANOS
        && readings.size() < MAX_READINGS) {
      read();
    }
  }

  /** Each chunk ends with a reading, which also shows what a collection before the cut has left. */
  void beforeCut() {
    read();
  }

  private void read() {
    lastReadingNanos = System.nanoTime();
    Runtime runtime = Runtime.getRuntime();
    long committed = runtime.totalMemory();
    long max = runtime.maxMemory();
    MemoryUsage classes = metaspace == null ? null : metaspace.getUsage();
    readings.put(
        lastReadingNanos,
        new long[] {
          Math.max(0, committed - runtime.freeMemory()),
          committed,
          max == Long.MAX_VALUE ? -1 : max,
          classes == null ? -1 : classes.getUsed(),
          classes == null ? -1 : classes.getCommitted(),
          residentBytes()
        });
  }

  private static long residentBytes() {
    try {
      Matcher resident = RESIDENT.matcher(Streams.readText("/proc/self/status"));
      return resident.find() ? Long.parseLong(resident.group(1)) * 1024 : -1;
    } catch (IOException notLinux) {
      return -1;
    }
  }

  void writeTo(ChunkEditor.Draft draft, LongUnaryOperator toTicks) {
    readings.forEach((nanos, sizes) -> draft.addMemory(toTicks.applyAsLong(nanos), sizes));
    readings.clear();
    pauses.writeTo(draft, toTicks);
  }
}
