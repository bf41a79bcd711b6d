package io.profgate.internal.settings;

import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Locale;
import java.util.Set;

/** What can be recorded. */
public enum Event {
  CPU,
  WALL,
  ALLOC,
  LOCK,
  LIVE,
  NATIVE_ALLOC;

  /** Reads a comma-separated list, keeping its order. */
  public static Set<Event> parseList(String list) {
    Set<Event> events = new LinkedHashSet<>();
    for (String item : list.split(",", -1)) {
      events.add(parse(item.trim()));
    }
    return Collections.unmodifiableSet(events);
  }

  private static Event parse(String name) {
    for (Event event : values()) {
      if (event.toString().equalsIgnoreCase(name)) {
        return event;
      }
    }
    throw new IllegalArgumentException(
        "expected a comma-separated list of " + Arrays.toString(values()));
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
