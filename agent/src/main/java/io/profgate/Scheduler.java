package io.profgate;

import java.time.Duration;
import java.util.AbstractMap;
import java.util.Map;
import java.util.Objects;

/** Decides when the agent records, and what. */
@FunctionalInterface
public interface Scheduler {
  /**
   * The next step. Called on the agent's thread as the step before ends, so it must not block. Two
   * steps in a row that record the same events leave no gap.
   */
  Step next();

  /** A stretch of recording, which ends in a chunk, or a pause. It lasts at least 100 ms. */
  final class Step {
    private final Duration length;
    private final String events;

    private Step(Duration length, String events) {
      this.length = Objects.requireNonNull(length, "length");
      this.events = events;
    }

    /** Records the named events, or with none named those of the settings. */
    public static Step record(Duration length, String... events) {
      return new Step(length, String.join(",", events));
    }

    /** Records nothing. */
    public static Step pause(Duration length) {
      return new Step(length, null);
    }

    Map.Entry<Duration, String> asEntry() {
      return new AbstractMap.SimpleImmutableEntry<>(length, events);
    }
  }
}
