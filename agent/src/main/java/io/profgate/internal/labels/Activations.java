package io.profgate.internal.labels;

import java.util.Objects;

/** What the application's threads call. Each entry returns a token for {@link #exit}, or null. */
public final class Activations {
  private static final ThreadLocal<ThreadLog> LOGS = ThreadLocal.withInitial(ThreadLog::new);

  private Activations() {}

  /** Makes a span current. Null IDs mean no span. */
  public static Object enterSpan(String traceId, String spanId, String rootId, boolean sampled) {
    ThreadLog log = LOGS.get();
    Activation outer = log.current();
    if (outer == null) {
      return spanId == null ? null : log.enter(null, traceId, spanId, rootId, sampled, null);
    }
    if (Objects.equals(spanId, outer.spanId) && Objects.equals(traceId, outer.traceId)) {
      return null;
    }
    return log.enter(outer, traceId, spanId, rootId, sampled, outer.labels);
  }

  /** Adds labels, given as key, value, key, value. */
  public static Object enterLabels(String[] pairs) {
    ThreadLog log = LOGS.get();
    Activation outer = log.current();
    if (outer == null) {
      return log.enter(null, null, null, null, true, LabelSet.with(null, pairs));
    }
    return log.enter(
        outer,
        outer.traceId,
        outer.spanId,
        outer.rootId,
        outer.sampled,
        LabelSet.with(outer.labels, pairs));
  }

  /** The current span and labels, for {@link #enterCaptured} on any thread. */
  public static Object capture(boolean withStack) {
    Activation current = LOGS.get().current();
    Activation own = current == null ? Activation.blank(null) : current;
    return new Activation(
        null,
        null,
        own.traceId,
        own.spanId,
        own.rootId,
        own.sampled,
        LabelSet.forTask(own.labels, withStack));
  }

  public static Object enterCaptured(Object captured) {
    Activation saved = (Activation) captured;
    ThreadLog log = LOGS.get();
    Activation outer = log.current();
    if (outer == null && saved.spanId == null && saved.labels == null) {
      return null;
    }
    return log.enter(outer, saved.traceId, saved.spanId, saved.rootId, saved.sampled, saved.labels);
  }

  public static void exit(Object token) {
    if (token != null) {
      Activation activation = (Activation) token;
      activation.log.exit(activation);
    }
  }
}
