package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.profgate.internal.Core;
import io.profgate.internal.base.Log;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.ToIntFunction;

/** Puts a span on the samples of the calling thread. It changes nothing that the tracer sees. */
final class SpanLabels {
  private static final BiFunction<Object, Function<Object, String[]>, Object> ENTER =
      Core.INSTANCE.directEnterSpan();
  private static final Consumer<Object> EXIT = Core.INSTANCE.directExit();
  private static final Function<Object, String[]> READER = new Reader();
  private static final RootTracker ROOTS = ProfgateTracing.processor();

  static final class Reader implements Function<Object, String[]>, ToIntFunction<Object> {
    @Override
    public String[] apply(Object span) {
      return read(span);
    }

    /** Equal for the spans of one request, and 0 for one that is not sampled. */
    @Override
    public int applyAsInt(Object span) {
      SpanContext ids = ((Span) span).getSpanContext();
      return ids.isSampled() ? ROOTS.requestHash(ids) : 0;
    }
  }

  private SpanLabels() {}

  /** With null, samples carry no span. Returns a token for {@link #exit}, or null. */
  static Object enter(Span span) {
    try {
      ROOTS.activated(span);
      return ENTER.apply(span, READER);
    } catch (RuntimeException | LinkageError e) {
      Log.failure("label a span", e);
      return null;
    }
  }

  /** Accepts null. */
  static void exit(Object token) {
    try {
      EXIT.accept(token);
    } catch (LinkageError e) {
      // The jar of the agent's first copy is gone.
      Log.failure("end a span's label", e);
    }
  }

  static String[] read(Object token) {
    try {
      Span span = (Span) token;
      SpanContext ids = span.getSpanContext();
      return ids.isValid()
          ? new String[] {
            ids.getTraceId(),
            ids.getSpanId(),
            ROOTS.rootOf(span),
            ids.isSampled() ? null : "unsampled"
          }
          : null;
    } catch (RuntimeException e) {
      Log.failure("read a span's IDs", e);
      return null;
    }
  }
}
