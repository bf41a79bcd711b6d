package io.profgate.internal.base;

import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/** What the agent has done and lost since the JVM started. */
public enum Counter {
  CHUNKS_RECORDED,
  CHUNKS_SENT,
  CHUNKS_DROPPED,
  UPLOADS_FAILED,
  ACTIVATIONS_DROPPED,
  LABELS_DROPPED,
  WAITS_DROPPED,
  RESULTS_DROPPED,
  ERRORS;

  private final AtomicLong value = new AtomicLong();

  public void add(long amount) {
    value.addAndGet(amount);
  }

  public long get() {
    return value.get();
  }

  /** All counters, under names such as {@code chunks.sent}. */
  public static Map<String, Long> snapshot() {
    Map<String, Long> values = new LinkedHashMap<>();
    for (Counter counter : values()) {
      values.put(counter.name().toLowerCase(Locale.ROOT).replace('_', '.'), counter.get());
    }
    return values;
  }
}
