package io.profgate.internal.settings;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** A checked value for every setting. Immutable. */
public final class Settings {
  private static final int MAX_TYPO_DISTANCE = 3;

  /** The default grace is the upload interval within these bounds, so it delays no usual chunk. */
  private static final long MIN_GRACE_NANOS = 5_000_000_000L;

  private static final long MAX_GRACE_NANOS = 10_000_000_000L;

  private final Map<Setting<?>, Object> values = new HashMap<>();
  private final Set<Setting<?>> explicit = new HashSet<>();
  private final List<String> problems = new ArrayList<>();
  private final Map<String, Given> given;

  /** A bad value gives way to that of {@code previous}, or to the default if that is null. */
  Settings(Map<String, Given> given, Settings previous) {
    this.given = given;
    Map<Setting<?>, Given> chosen = PyroscopeAliases.translate(given, problems);
    given.forEach(
        (name, value) -> {
          if (name.startsWith("profgate.")) {
            choose(name.substring("profgate.".length()), value, chosen);
          }
        });
    boolean destinationUnknown = false;
    for (Setting<?> setting : Setting.all().values()) {
      boolean good = parse(setting, chosen.get(setting), previous);
      destinationUnknown |=
          !good && isDestination(setting) && (previous == null || !previous.get(Setting.ENABLED));
    }
    if (destinationUnknown) {
      values.put(Setting.ENABLED, false);
      problems.add("profiling is off until that address is corrected");
    }
    if (isSet(Setting.ALLOC_INTERVAL) && !isSet(Setting.ALLOC_MAX_RATE)) {
      // Whoever names an interval gets that interval.
      values.put(Setting.ALLOC_MAX_RATE, 0);
    }
    if (isSet(Setting.DUTY_ORDER) && !isSet(Setting.DUTY_DURATION) && !isSet(Setting.DUTY_RATIO)) {
      problems.add(
          Setting.DUTY_ORDER
              + " has no effect without "
              + Setting.DUTY_DURATION
              + " or "
              + Setting.DUTY_RATIO);
    }
  }

  /** How long after the JVM's start the application may still be making the JDK's settings. */
  public long startupGraceNanos() {
    if (isSet(Setting.STARTUP_GRACE)) {
      return get(Setting.STARTUP_GRACE);
    }
    return Math.max(MIN_GRACE_NANOS, Math.min(get(Setting.UPLOAD_INTERVAL), MAX_GRACE_NANOS));
  }

  /** Profiles and credentials must not go to an address that the user did not choose. */
  private static boolean isDestination(Setting<?> setting) {
    return setting == Setting.ENDPOINT || setting == Setting.PROXY;
  }

  private void choose(String key, Given value, Map<Setting<?>, Given> chosen) {
    Setting<?> setting = Setting.all().get(key);
    if (setting != null) {
      chosen.put(setting, value);
      return;
    }
    boolean inEnvironment = value.place.equals(SettingSources.ENVIRONMENT);
    if (inEnvironment && key.matches("(.+\\.)?(port|service\\.host)(\\..+)?")) {
      // Kubernetes sets PROFGATE_PORT and the like for a service of that name.
      return;
    }
    Setting<?> nearest =
        Collections.min(
            Setting.all().values(), Comparator.comparingInt(known -> distance(key, known.key)));
    if (distance(key, nearest.key) <= MAX_TYPO_DISTANCE) {
      problems.add(value + " is not a setting; did you mean " + nearest + "?");
    } else if (!inEnvironment) {
      // The environment may hold variables for the gateway's YAML under the same prefix.
      problems.add(value + " is not a setting");
    }
  }

  private boolean parse(Setting<?> setting, Given value, Settings previous) {
    values.put(setting, setting.preset == null ? null : setting.parser.apply(setting.preset));
    if (value == null) {
      return true;
    }
    try {
      values.put(setting, setting.parser.apply(value.text));
      explicit.add(setting);
      return true;
    } catch (IllegalArgumentException e) {
      String outcome =
          setting.preset == null || setting.preset.isEmpty() || isDestination(setting)
              ? "ignoring it"
              : "using " + setting.preset;
      if (previous != null && previous.isSet(setting)) {
        values.put(setting, previous.values.get(setting));
        explicit.add(setting);
        outcome = "keeping the value before";
      }
      problems.add(
          value
              + (setting.secret ? " is not valid" : " is \"" + value.text + "\"")
              + ": "
              + e.getMessage()
              + "; "
              + outcome);
      return false;
    }
  }

  private static int distance(String from, String to) {
    int[] row = new int[to.length() + 1];
    Arrays.setAll(row, column -> column);
    for (int i = 0; i < from.length(); i++) {
      int diagonal = row[0]++;
      for (int j = 1; j < row.length; j++) {
        int replaced = diagonal + (from.charAt(i) == to.charAt(j - 1) ? 0 : 1);
        diagonal = row[j];
        row[j] = Math.min(replaced, Math.min(row[j], row[j - 1]) + 1);
      }
    }
    return row[to.length()];
  }

  @SuppressWarnings("unchecked") // Each value came from its own setting's parser.
  public <T> T get(Setting<T> setting) {
    return (T) values.get(setting);
  }

  /** Whether the user gave a good value. */
  public boolean isSet(Setting<?> setting) {
    return explicit.contains(setting);
  }

  /** One of OpenTelemetry's settings, such as {@code otel.service.name}; empty if not given. */
  public String otel(String name) {
    return given.containsKey(name) ? given.get(name).text : "";
  }

  /** What was wrong, a line each. */
  public List<String> problems() {
    return Collections.unmodifiableList(problems);
  }

  /** The keys of the settings whose values differ. */
  public List<String> differences(Settings other) {
    List<String> keys = new ArrayList<>();
    for (Setting<?> setting : Setting.all().values()) {
      if (!Objects.equals(get(setting), other.get(setting))) {
        keys.add(setting.key);
      }
    }
    return keys;
  }
}
