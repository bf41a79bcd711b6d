package io.profgate.internal.session;

import io.profgate.internal.settings.Event;
import java.util.Collections;
import java.util.Set;

/** A stretch of time, and the events to record in it. With none, it is a pause. */
final class Period {
  final long nanos;
  final Set<Event> events;

  Period(long nanos, Set<Event> events) {
    this.nanos = nanos;
    this.events = events;
  }

  static Period pause(long nanos) {
    return new Period(nanos, Collections.emptySet());
  }
}
