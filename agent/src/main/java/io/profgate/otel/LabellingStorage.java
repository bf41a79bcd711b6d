package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;
import io.profgate.internal.base.Log;

/** Logs each span that becomes current on a thread, for as long as it stays so. */
final class LabellingStorage implements ContextStorage {
  private final ContextStorage storage;

  LabellingStorage(ContextStorage storage) {
    this.storage = storage;
  }

  @Override
  public Scope attach(Context context) {
    Scope scope = storage.attach(context);
    Object token = context == null ? null : enter(context);
    return token == null ? scope : new LabelledScope(scope, token);
  }

  private static Object enter(Context context) {
    try {
      return SpanLabels.enter(Span.fromContextOrNull(context));
    } catch (RuntimeException | LinkageError e) {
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
      SpanLabels.exit(token);
      scope.close();
    }
  }
}
