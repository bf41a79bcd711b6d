package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.profgate.internal.base.Log;
import io.profgate.internal.frameworks.Tracing;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import reactor.util.context.ContextView;

/**
 * Labels a thread, for as long as it runs a coroutine, with the span in that coroutine's Reactor
 * context. Spring gives one to each suspending handler, and its child coroutines inherit it.
 */
final class CoroutineLabels implements Tracing.Resumptions {
  private final Class<?> reactorElement =
      ObservedSpans.load("kotlinx.coroutines.reactor.ReactorContext");
  private final Object key = reactorElement.getField("Key").get(null);
  private final Method contextOfElement = reactorElement.getMethod("getContext");
  private final Method contextOfContinuation =
      ObservedSpans.load("kotlin.coroutines.Continuation").getMethod("getContext");
  private final Method elementOfContext =
      ObservedSpans.load("kotlin.coroutines.CoroutineContext")
          .getMethod("get", ObservedSpans.load("kotlin.coroutines.CoroutineContext$Key"));

  /** A token, or null, for each coroutine that a thread is in. One can resume another in place. */
  private final ThreadLocal<List<Object>> tokens = ThreadLocal.withInitial(ArrayList::new);

  private final ObservedSpans spans;

  CoroutineLabels(ObservedSpans spans) throws ReflectiveOperationException {
    this.spans = spans;
  }

  @Override
  public void begin(Object continuation) {
    Span span = spanOf(continuation);
    tokens.get().add(span == null || isInTraceOf(span) ? null : SpanLabels.enter(span));
  }

  /** A coroutine that carries OpenTelemetry's context itself may be in a span further in. */
  private static boolean isInTraceOf(Span span) {
    String current = Span.current().getSpanContext().getTraceId();
    return current.equals(span.getSpanContext().getTraceId());
  }

  private Span spanOf(Object continuation) {
    try {
      Object element = elementOfContext.invoke(contextOfContinuation.invoke(continuation), key);
      return element == null ? null : spans.find((ContextView) contextOfElement.invoke(element));
    } catch (ReflectiveOperationException | RuntimeException e) {
      Log.failure("find the span of a coroutine", e);
      return null;
    }
  }

  @Override
  public void end() {
    List<Object> open = tokens.get();
    // It is empty for a coroutine that was running when this was installed.
    if (!open.isEmpty()) {
      SpanLabels.exit(open.remove(open.size() - 1));
    }
  }
}
