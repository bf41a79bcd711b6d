package io.profgate.internal.engine;

import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.text.ParseException;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import jdk.jfr.Configuration;
import jdk.jfr.FlightRecorder;

/** Translates the agent's events into settings of the JDK's recorder. */
final class JdkEvents {
  static final Set<Event> SUPPORTED =
      Collections.unmodifiableSet(EnumSet.of(Event.CPU, Event.ALLOC, Event.LOCK));
  private static final String SAMPLED_ALLOCATION = "jdk.ObjectAllocationSample";

  /** The recorder limits allocation samples by rate, not by bytes: this rate stands for 512 kB. */
  private static final long ALLOCATION_SAMPLES_PER_SECOND = 150;

  private final Map<String, String> values = new HashMap<>();
  private final LockThresholds thresholds =
      new LockThresholds(Runtime.getRuntime().availableProcessors());
  private long lockInterval;

  JdkEvents(Settings settings, Set<Event> events) throws IOException {
    if (settings.isSet(Setting.JFR_SETTINGS)) {
      values.putAll(read(settings.get(Setting.JFR_SETTINGS)).getSettings());
    } else {
      enableAll(settings, events);
    }
    values.put("jdk.ActiveSetting#enabled", "true");
    values.put(JdkClock.EVENT + "#enabled", "true");
    values.put(JdkClock.EVENT + "#threshold", "0 ns");
  }

  private void enableAll(Settings settings, Set<Event> events) {
    if (events.contains(Event.CPU)) {
      enable(
          "jdk.ExecutionSample",
          "period",
          Math.max(1, settings.get(Setting.CPU_INTERVAL) / 1_000_000) + " ms");
      // These tell which threads spend CPU time where execution samples cannot see it.
      enable("jdk.NativeMethodSample", "period", "20 ms");
    }
    if (events.contains(Event.LOCK)) {
      enable("jdk.JavaMonitorEnter", "threshold", settings.get(Setting.LOCK_THRESHOLD) + " ns");
      enable("jdk.ThreadPark", "threshold", settings.get(Setting.LOCK_THRESHOLD) + " ns");
      if (!settings.isSet(Setting.LOCK_THRESHOLD)) {
        lockInterval = settings.get(Setting.LOCK_THRESHOLD);
        values.putAll(thresholds.values());
      }
    }
    if (!events.contains(Event.ALLOC)) {
      return;
    }
    if (FlightRecorder.getFlightRecorder().getEventTypes().stream()
        .anyMatch(type -> type.getName().equals(SAMPLED_ALLOCATION))) {
      long rate =
          ALLOCATION_SAMPLES_PER_SECOND
              * (512 << 10)
              / Math.max(settings.get(Setting.ALLOC_INTERVAL), 8 << 10);
      enable(SAMPLED_ALLOCATION, "throttle", Math.max(rate, 1) + "/s");
    } else {
      enable("jdk.ObjectAllocationInNewTLAB", "stackTrace", "true");
      enable("jdk.ObjectAllocationOutsideTLAB", "stackTrace", "true");
    }
  }

  private void enable(String event, String option, String value) {
    values.put(event + "#enabled", "true");
    values.put(event + "#stackTrace", "true");
    values.put(event + "#" + option, value);
  }

  private static Configuration read(String nameOrPath) throws IOException {
    try {
      Path path = Paths.get(nameOrPath);
      return Files.isRegularFile(path)
          ? Configuration.create(path)
          : Configuration.getConfiguration(nameOrPath);
    } catch (IOException | ParseException e) {
      throw new IOException(
          Setting.JFR_SETTINGS
              + " is \""
              + nameOrPath
              + "\": expected default, profile or a .jfc file ("
              + e
              + ")",
          e);
    }
  }

  /** Unless the user has set a threshold, short waits are recorded and then sampled at this. */
  long lockInterval() {
    return lockInterval;
  }

  /** Takes in a chunk, and returns whether {@link #values} have changed. */
  boolean adaptTo(JfrChunk chunk) {
    if (lockInterval == 0) {
      return false;
    }
    Map<String, String> before = thresholds.values();
    thresholds.note(chunk);
    values.putAll(thresholds.values());
    return !before.equals(thresholds.values());
  }

  Map<String, String> values() {
    return values;
  }

  /**
   * Other recordings in the JVM write to the same chunks, and their events are not ours to send.
   */
  boolean isOurs(String event) {
    return !event.equals(JdkClock.EVENT) && "true".equals(values.get(event + "#enabled"));
  }
}
