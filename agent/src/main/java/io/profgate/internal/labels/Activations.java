package io.profgate.internal.labels;

import java.util.function.Function;

/** What the application's threads call. Each entry returns a token for {@link #exit}, or null. */
public final class Activations {
  private static final ThreadLocal<ThreadLog> LOGS = ThreadLocal.withInitial(ThreadLog::new);

  private Activations() {}

  /** Makes a span current, or with null none. */
  public static Object enterSpan(Object span, Function<Object, String[]> reader) {
    ThreadLog log = LOGS.get();
    Activation outer = log.current();
    if (span == (outer == null ? null : outer.span)) {
      return null;
    }
    return log.enter(outer, span, reader, outer == null ? null : outer.labels);
  }

  /** Adds labels, given as key, value, key, value. */
  public static Object enterLabels(String[] pairs) {
    ThreadLog log = LOGS.get();
    Activation outer = log.current();
    if (outer == null) {
      return log.enter(null, null, null, LabelSet.with(null, pairs));
    }
    return log.enter(outer, outer.span, outer.reader, LabelSet.with(outer.labels, pairs));
  }

  /** The current span and labels, for {@link #enterCaptured} on any thread. */
  public static Object capture(boolean withStack) {
    Activation current = LOGS.get().current();
    Activation own = current == null ? Activation.blank(null) : current;
    return new Activation(
        null, null, own.span, own.reader, LabelSet.forTask(own.labels, withStack));
  }

  public static Object enterCaptured(Object captured) {
    Activation saved = (Activation) captured;
    ThreadLog log = LOGS.get();
    Activation outer = log.current();
    if (outer == null && saved.span == null && saved.labels == null) {
      return null;
    }
    return log.enter(outer, saved.span, saved.reader, saved.labels);
  }

  public static void exit(Object token) {
    if (token != null) {
      Activation activation = (Activation) token;
      activation.log.exit(activation);
    }
  }
}
