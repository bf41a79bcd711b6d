package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;
import io.profgate.internal.Core;
import io.profgate.internal.base.Log;

/** Logs each span that becomes current on a thread, for as long as it stays so. */
final class LabellingStorage implements ContextStorage {
  private final ContextStorage storage;
  private final RootTracker roots;

  LabellingStorage(ContextStorage storage, RootTracker roots) {
    this.storage = storage;
    this.roots = roots;
  }

  @Override
  public Scope attach(Context context) {
    Scope scope = storage.attach(context);
    Object token = context == null ? null : enter(context);
    return token == null ? scope : new LabelledScope(scope, token);
  }

  private Object enter(Context context) {
    try {
      Span current = Span.fromContext(context);
      SpanContext span = current.getSpanContext();
      if (!span.isValid()) {
        return Core.INSTANCE.enterSpan(null, null, null, true);
      }
      String spanId = span.getSpanId();
      return Core.INSTANCE.enterSpan(
          span.getTraceId(), spanId, roots.rootOf(current, spanId), span.isSampled());
    } catch (RuntimeException e) {
      Log.failure("label a span", e);
      return null;
    }
  }

  @Override
  public Context current() {
    return storage.current();
  }

  @Override
  public Context root() {
    return storage.root();
  }

  private static final class LabelledScope implements Scope {
    private final Scope scope;
    private final Object token;

    LabelledScope(Scope scope, Object token) {
      this.scope = scope;
      this.token = token;
    }

    @Override
    public void close() {
      Core.INSTANCE.exit(token);
      scope.close();
    }
  }
}
