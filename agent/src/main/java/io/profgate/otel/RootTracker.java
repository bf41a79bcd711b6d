package io.profgate.otel;

import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.context.Context;
import io.opentelemetry.sdk.trace.ReadWriteSpan;
import io.opentelemetry.sdk.trace.ReadableSpan;
import io.opentelemetry.sdk.trace.SpanProcessor;
import io.profgate.internal.Core;
import io.profgate.internal.base.Log;

/** Notes each span's local root as it starts, and stamps {@code pyroscope.profile.id} if asked. */
final class RootTracker implements SpanProcessor {
  private static final AttributeKey<String> PROFILE_ID =
      AttributeKey.stringKey("pyroscope.profile.id");

  private final LocalRoots roots;

  RootTracker(LocalRoots roots) {
    this.roots = roots;
  }

  @Override
  public void onStart(Context parentContext, ReadWriteSpan span) {
    try {
      String spanId = span.getSpanContext().getSpanId();
      SpanContext parent = span.getParentSpanContext();
      boolean isRoot = !parent.isValid() || parent.isRemote();
      String rootId = isRoot ? spanId : roots.rootOf(parent.getSpanId());
      if (rootId != null) {
        roots.started(spanId, rootId);
      }
      String mode = Core.INSTANCE.profileIdMode();
      if (mode.equals("innermost") || isRoot && mode.equals("root")) {
        span.setAttribute(PROFILE_ID, spanId);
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
    roots.ended(span.getSpanContext().getSpanId());
  }

  @Override
  public boolean isEndRequired() {
    return true;
  }
}
