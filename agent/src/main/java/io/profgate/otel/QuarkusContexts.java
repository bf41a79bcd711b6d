package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;
import io.profgate.internal.base.Log;

/**
 * Keeps each thread's label on the span that Quarkus holds for current there.
 *
 * <p>A scope of Quarkus belongs to a request's Vert.x context, and not to a thread: it stays open
 * while the event loop serves others, and a worker sees its span without opening one. So the span
 * is looked up anew whenever a scope opens or closes, and whenever a thread changes its context.
 */
final class QuarkusContexts {
  /** One of the labels that a thread has from here. They nest, as scoped labels do within them. */
  private static final class Label {
    final Span span;
    final Object token;
    final Label outer;

    Label(Span span, Object token, Label outer) {
      this.span = span;
      this.token = token;
      this.outer = outer;
    }
  }

  private final ThreadLocal<Label> innermost = new ThreadLocal<>();
  private final ContextStorage storage;

  QuarkusContexts(ContextStorage storage) {
    this.storage = storage;
  }

  Scope follow(Scope scope) {
    update();
    // Quarkus tells by this very object that a context was current already.
    if (scope == Scope.noop()) {
      return scope;
    }
    return () -> {
      scope.close();
      update();
    };
  }

  void update() {
    try {
      Context context = storage.current();
      Span span = context == null ? null : Span.fromContextOrNull(context);
      Label before = innermost.get();
      Label after = labelFor(span, before);
      if (span != null && after == null) {
        after = new Label(span, SpanLabels.enter(span), before);
      } else {
        for (Label left = before; left != after; left = left.outer) {
          SpanLabels.exit(left.token);
        }
      }
      if (after != before) {
        innermost.set(after);
      }
    } catch (RuntimeException | LinkageError e) {
      Log.failure("label a span of Quarkus", e);
    }
  }

  private static Label labelFor(Span span, Label innermost) {
    Label label = innermost;
    while (label != null && label.span != span) {
      label = label.outer;
    }
    return label;
  }
}
