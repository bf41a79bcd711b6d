package io.profgate.internal.weights;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/** CPU time as Linux counts it, for the JVM's own threads too. */
final class KernelClocks {
  private static final String TASKS = "/proc/self/task/";

  /** The unit of /proc/PID/stat, which is the same on every kernel. */
  private static final long NANOS_A_TICK = 10_000_000;

  /** Where utime and stime stand among the fields that follow the program's name. */
  private static final int USER_TIME_FIELD = 11;

  private final byte[] buffer = new byte[1024];
  private Map<Long, Long> waits = Collections.emptyMap();

  /** False on other systems, and in sandboxes that leave the files out or empty. */
  boolean areAvailable() {
    return schedulerTimes("/proc/self/schedstat")[0] > 0;
  }

  /** Nanoseconds, by native thread ID. */
  Map<Long, Long> threads() {
    Map<Long, Long> times = new HashMap<>();
    waits = new HashMap<>();
    String[] ids = new File(TASKS).list();
    for (int i = 0; ids != null && i < ids.length; i++) {
      long[] nanos = schedulerTimes(TASKS + ids[i] + "/schedstat");
      if (nanos[0] > 0) {
        times.put(Long.parseLong(ids[i]), nanos[0]);
        waits.put(Long.parseLong(ids[i]), nanos[1]);
      }
    }
    return times;
  }

  /** How long each had waited for a core, at the last call of {@link #threads}. */
  Map<Long, Long> waits() {
    return waits;
  }

  /** Nanoseconds of all threads, those that have ended included; -1 if unknown. */
  long process() {
    String stat = read("/proc/self/stat");
    String[] fields = stat.substring(stat.lastIndexOf(')') + 1).trim().split(" ");
    if (fields.length <= USER_TIME_FIELD + 1) {
      return -1;
    }
    long ticks =
        Long.parseLong(fields[USER_TIME_FIELD]) + Long.parseLong(fields[USER_TIME_FIELD + 1]);
    return ticks * NANOS_A_TICK;
  }

  /** The time on a core, and that in its queue. Zeros if unknown. */
  private long[] schedulerTimes(String path) {
    String[] fields = read(path).split(" ");
    return fields.length < 2
        ? new long[2]
        : new long[] {Long.parseLong(fields[0]), Long.parseLong(fields[1])};
  }

  /** Empty if the file is not there, as that of a thread which has just ended. */
  private String read(String path) {
    try (InputStream in = new FileInputStream(path)) {
      return new String(buffer, 0, Math.max(in.read(buffer), 0), StandardCharsets.ISO_8859_1);
    } catch (IOException e) {
      return "";
    }
  }
}
