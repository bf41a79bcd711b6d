package io.profgate.otel;

import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.SpanId;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SpanProcessor;
import io.profgate.internal.Core;
import io.profgate.internal.base.Hex;
import io.profgate.internal.base.Log;
import java.lang.reflect.Field;

/** Notes each span's local root as it starts, and stamps {@code pyroscope.profile.id} if asked. */
final class RootTracker implements SpanProcessor {
  private static final AttributeKey<String> PROFILE_ID =
      AttributeKey.stringKey("pyroscope.profile.id");
  private static final String MICROMETER_SPAN =
      "io.micrometer.tracing.otel.bridge.SpanFromSpanContext";

  private final LocalRoots roots;

  /** Until an SDK calls this as a processor, spans are noted when they are first made current. */
  private volatile boolean adopting = true;

  private volatile boolean resourceKnown;
  private volatile Field wrappedSpan;

  RootTracker(LocalRoots roots) {
    this.roots = roots;
  }

  /** The ID of the span's local root, or null if it is unknown. */
  String rootOf(Span span) {
    long id = number(span.getSpanContext());
    long root = roots.rootOf(id);
    if (root == LocalRoots.UNKNOWN && span instanceof ReadableSpan) {
      root = rootByParent((ReadableSpan) span, id);
    }
    if (root == LocalRoots.UNKNOWN) {
      return null;
    }
    return root == id ? span.getSpanContext().getSpanId() : SpanId.fromLong(root);
  }

  /** A service that calls itself has several requests in one trace. */
  int requestHash(SpanContext span) {
    long root = roots.rootOf(number(span));
    return root == LocalRoots.UNKNOWN ? span.getTraceId().hashCode() : Long.hashCode(root);
  }

  private long rootByParent(ReadableSpan span, long id) {
    SpanContext parent = span.getParentSpanContext();
    return !parent.isValid() || parent.isRemote() ? id : roots.rootOf(number(parent));
  }

  private static long number(SpanContext span) {
    return Hex.parseLong(span.getSpanId(), 0);
  }

  /** Hears of each span that is made current, which may be null. */
  void activated(Span span) {
    if (!adopting
        || span == null
        || roots.rootOf(number(span.getSpanContext())) != LocalRoots.UNKNOWN) {
      return;
    }
    Object own = span instanceof ReadWriteSpan ? span : unwrap(span);
    if (own instanceof ReadWriteSpan) {
      adopt((ReadWriteSpan) own);
    }
  }

  /** Micrometer makes a wrapper current in place of the SDK's span. Null for any other span. */
  private Object unwrap(Span span) {
    if (!span.getClass().getName().equals(MICROMETER_SPAN)) {
      return null;
    }
    try {
      if (wrappedSpan == null) {
        Field field = span.getClass().getDeclaredField("span");
        field.setAccessible(true);
        wrappedSpan = field;
      }
      return wrappedSpan.get(span);
    } catch (ReflectiveOperationException e) {
      Log.failure("read a span of Micrometer", e);
      return null;
    }
  }

  private void adopt(ReadWriteSpan span) {
    if (!resourceKnown) {
      resourceKnown = true;
      SdkResources.adopt(span.toSpanData().getResource());
    }
    note(span);
    // Its end will go unheard, so it must not be kept beyond the recent ones.
    onEnd(span);
  }

  @Override
  public void onStart(Context parentContext, ReadWriteSpan span) {
    if (adopting) {
      adopting = false;
    }
    note(span);
  }

  private void note(ReadWriteSpan span) {
    try {
      long id = number(span.getSpanContext());
      if (roots.isOpen(id)) {
        // The application has added this processor, and so has the agent.
        return;
      }
      long root = rootByParent(span, id);
      if (root != LocalRoots.UNKNOWN) {
        roots.started(id, root);
      }
      String mode = Core.INSTANCE.profileIdMode();
      if (mode.equals("innermost") || mode.equals("root") && id == root) {
        span.setAttribute(PROFILE_ID, span.getSpanContext().getSpanId());
      }
    } catch (RuntimeException e) {
      Log.failure("note a span's local root", e);
    }
  }

  @Override
  public boolean isStartRequired() {
    return true;
  }

  @Override
  public void onEnd(ReadableSpan span) {
    roots.ended(number(span.getSpanContext()));
  }

  @Override
  public boolean isEndRequired() {
    return true;
  }
}
