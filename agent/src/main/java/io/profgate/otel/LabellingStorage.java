package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;
import io.profgate.internal.Core;
import io.profgate.internal.base.Log;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;

/** Logs each span that becomes current on a thread, for as long as it stays so. */
final class LabellingStorage implements ContextStorage {
  private static final BiFunction<Object, Function<Object, String[]>, Object> ENTER =
      Core.INSTANCE.directEnterSpan();
  private static final Consumer<Object> EXIT = Core.INSTANCE.directExit();

  private final ContextStorage storage;
  private final RootTracker roots;
  private final Function<Object, String[]> reader = this::read;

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
      Span span = Span.fromContextOrNull(context);
      roots.activated(span);
      return ENTER.apply(span, reader);
    } catch (RuntimeException | LinkageError e) {
      Log.failure("label a span", e);
      return null;
    }
  }

  private String[] read(Object token) {
    try {
      Span span = (Span) token;
      SpanContext ids = span.getSpanContext();
      return ids.isValid()
          ? new String[] {
            ids.getTraceId(),
            ids.getSpanId(),
            roots.rootOf(span),
            ids.isSampled() ? null : "unsampled"
          }
          : null;
    } catch (RuntimeException e) {
      Log.failure("read a span's IDs", e);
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
      try {
        EXIT.accept(token);
      } catch (LinkageError e) {
        // The jar of the agent's first copy is gone.
        Log.failure("end a span's label", e);
      }
      scope.close();
    }
  }
}
