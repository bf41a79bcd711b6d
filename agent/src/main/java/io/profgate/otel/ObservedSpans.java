package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.profgate.internal.base.Log;
import java.lang.reflect.Method;
import reactor.util.context.ContextView;

/** Finds the span of the Micrometer observation that Spring keeps in a Reactor context. */
final class ObservedSpans {
  private static final String KEY = "micrometer.observation";

  private final Class<?> tracingContext =
      load("io.micrometer.tracing.handler.TracingObservationHandler$TracingContext");
  private final Class<?> otelSpan = load("io.micrometer.tracing.otel.bridge.OtelSpan");
  private final Method contextOfObservation =
      load("io.micrometer.observation.ObservationView").getMethod("getContextView");
  private final Method entryOfContext =
      load("io.micrometer.observation.Observation$ContextView").getMethod("get", Object.class);
  private final Method spanOfEntry = tracingContext.getMethod("getSpan");
  private final Method toOtel = otelSpan.getMethod("toOtel", load("io.micrometer.tracing.Span"));

  ObservedSpans() throws ReflectiveOperationException {}

  static Class<?> load(String name) throws ClassNotFoundException {
    return Class.forName(name, false, ObservedSpans.class.getClassLoader());
  }

  /** Null if there is none. */
  Span find(ContextView context) {
    try {
      Object observation = context.getOrDefault(KEY, null);
      if (observation == null) {
        return null;
      }
      Object entry =
          entryOfContext.invoke(contextOfObservation.invoke(observation), tracingContext);
      Object span = entry == null ? null : spanOfEntry.invoke(entry);
      return otelSpan.isInstance(span) ? (Span) toOtel.invoke(null, span) : null;
    } catch (ReflectiveOperationException | RuntimeException e) {
      Log.failure("find the span of reactive code", e);
      return null;
    }
  }
}
