package io.profgate.internal.waits;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Streams;
import io.profgate.internal.jfr.Holdup;
import java.io.File;
import java.io.IOException;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Notes when the JVM's control group was stopped for having used up its CPU limit. */
final class Throttling {
  private static final Pattern CPU_GROUP = Pattern.compile("(?m)^\\d+:(?:.*,)?cpu(?:,.*)?:(.*)$");
  private static final Pattern UNIFIED_GROUP = Pattern.compile("(?m)^0::(.*)$");
  private static final Pattern THROTTLED = Pattern.compile("throttled_(usec|time) (\\d{1,18})");

  /** Until it has been throttled, and again some time after, the file is read only this often. */
  private static final long CALM_READING_NANOS = 1_000_000_000;

  private static final long ALERT_NANOS = 60_000_000_000L;

  /** A turn that is this late was itself held back. */
  private static final long LATE_NANOS = 5_000_000;

  /** The kernel's default period. No one stop is longer. */
  private static final long PERIOD_NANOS = 100_000_000;

  private final Consumer<Holdup> out;
  private final long intervalNanos;
  private String file = findFile();
  private long throttledNanos = -1;
  private long readAt = System.nanoTime() - CALM_READING_NANOS;
  private long alertUntil = System.nanoTime();
  private long lastEnd = readAt;

  Throttling(Consumer<Holdup> out, long intervalNanos) {
    this.out = out;
    this.intervalNanos = intervalNanos;
  }

  /** Inside a container, the root of the mount is the group itself. */
  private static String findFile() {
    try {
      String groups = Streams.readText("/proc/self/cgroup");
      Matcher own = CPU_GROUP.matcher(groups);
      boolean isVersionOne = own.find();
      if (!isVersionOne && !own.usePattern(UNIFIED_GROUP).find(0)) {
        return null;
      }
      String root = isVersionOne ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
      String nested = root + own.group(1) + "/cpu.stat";
      return new File(nested).exists() ? nested : root + "/cpu.stat";
    } catch (IOException e) {
      return null;
    }
  }

  void turn(long now, long gapNanos) {
    boolean isLate = gapNanos - intervalNanos > LATE_NANOS;
    if (file == null || !isLate && now - alertUntil > 0 && now - readAt < CALM_READING_NANOS) {
      return;
    }
    boolean isTimely = isLate || now - readAt <= gapNanos;
    long before = throttledNanos;
    throttledNanos = read();
    readAt = now;
    if (before < 0 || throttledNanos <= before) {
      return;
    }
    alertUntil = now + ALERT_NANOS;
    if (isTimely) {
      // The kernel counts a stop as it ends, and once for each processor.
      long length = Math.min(throttledNanos - before, isLate ? gapNanos : PERIOD_NANOS);
      out.accept(Holdup.byThrottling(Math.max(now - length, lastEnd), now));
      lastEnd = now;
    }
  }

  private long read() {
    try {
      Matcher throttled = THROTTLED.matcher(Streams.readText(file));
      if (throttled.find()) {
        return Long.parseLong(throttled.group(2)) * (throttled.group(1).equals("usec") ? 1000 : 1);
      }
    } catch (IOException e) {
      Log.debug("cannot read " + file);
    }
    file = null;
    return -1;
  }
}
