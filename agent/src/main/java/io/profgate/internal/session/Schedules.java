package io.profgate.internal.session;

import io.profgate.internal.base.Log;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** The orders in which periods can follow each other. */
final class Schedules {
  private static final long MIN_PERIOD_NANOS = 100_000_000;
  private static final long MAX_PERIOD_NANOS = TimeUnit.DAYS.toNanos(365);

  private Schedules() {}

  /** Continuous or a duty cycle. {@code phase}, from 0 to 1, sets this JVM apart from its fleet. */
  static Supplier<Period> fromSettings(Settings settings, double phase) {
    List<Period> cycle = cycle(settings);
    Deque<Period> due = new ArrayDeque<>(cycle);
    // Shortening one period shifts all later uploads, and loses no sample.
    Period shifted = due.removeLast();
    due.add(new Period(Math.max(MIN_PERIOD_NANOS, (long) (shifted.nanos * phase)), shifted.events));
    return () -> {
      if (due.isEmpty()) {
        due.addAll(cycle);
      }
      return due.remove();
    };
  }

  private static List<Period> cycle(Settings settings) {
    long interval = settings.get(Setting.UPLOAD_INTERVAL);
    Set<Event> events = settings.get(Setting.EVENTS);
    if (!settings.isSet(Setting.DUTY_DURATION) && !settings.isSet(Setting.DUTY_RATIO)) {
      return Collections.singletonList(new Period(interval, events));
    }
    List<Set<Event>> turns = new ArrayList<>();
    if (settings.isSet(Setting.DUTY_ORDER)) {
      Set<Event> order = new LinkedHashSet<>(settings.get(Setting.DUTY_ORDER));
      order.retainAll(events);
      order.addAll(events);
      order.forEach(event -> turns.add(Collections.singleton(event)));
    } else {
      turns.add(events);
    }
    long share = interval / turns.size();
    long wanted =
        settings.isSet(Setting.DUTY_DURATION)
            ? settings.get(Setting.DUTY_DURATION)
            : (long) (share * settings.get(Setting.DUTY_RATIO));
    if (wanted > share) {
      Log.warn(
          Setting.DUTY_DURATION
              + " does not fit "
              + turns.size()
              + " times into "
              + Setting.UPLOAD_INTERVAL
              + "; using "
              + share / 1_000_000
              + "ms");
    }
    long each = Math.max(MIN_PERIOD_NANOS, Math.min(wanted, share));
    List<Period> cycle = new ArrayList<>();
    turns.forEach(turn -> cycle.add(new Period(each, turn)));
    long rest = interval - each * turns.size();
    if (rest >= MIN_PERIOD_NANOS) {
      cycle.add(Period.pause(rest));
    }
    return cycle;
  }

  /**
   * The application's own. It gives a length, and events: null to pause, empty for the settings'.
   */
  static Supplier<Period> fromApplication(
      Supplier<Map.Entry<Duration, String>> scheduler, Settings settings) {
    return () -> {
      try {
        Map.Entry<Duration, String> step = scheduler.get();
        Duration length = step.getKey();
        long nanos =
            length.compareTo(Duration.ofNanos(MAX_PERIOD_NANOS)) > 0
                ? MAX_PERIOD_NANOS
                : Math.max(MIN_PERIOD_NANOS, length.toNanos());
        String events = step.getValue();
        if (events == null) {
          return Period.pause(nanos);
        }
        return new Period(
            nanos, events.isEmpty() ? settings.get(Setting.EVENTS) : Event.parseList(events));
      } catch (RuntimeException e) {
        Log.failure("get a step from the application's scheduler", e);
        return Period.pause(settings.get(Setting.UPLOAD_INTERVAL));
      }
    };
  }
}
