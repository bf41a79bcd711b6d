package io.profgate.otel;

import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.trace.SdkTracerProviderBuilder;
import io.profgate.internal.base.Log;
import io.profgate.internal.frameworks.Tracing;
import java.lang.reflect.Field;
import java.util.Collection;

/** Connects an SDK without the application's help. Not for direct use. */
public final class SdkTracing implements Tracing {
  /** The one for the SDK that this class is linked with. */
  public static final Tracing INSTANCE = new SdkTracing();

  private volatile ContextStorage lateStorage;
  private volatile QuarkusContexts quarkus;

  private SdkTracing() {}

  @Override
  public void hookContexts() {
    ProfgateTracing.wrapStorage();
  }

  @Override
  public Object wrapLate(Object storage) {
    // Threads that race here make wrappers that are alike.
    if (lateStorage == null) {
      lateStorage = ProfgateTracing.wrapLate((ContextStorage) storage);
    }
    return lateStorage;
  }

  @Override
  public void hookProvider(Object builder) {
    SdkTracerProviderBuilder provider = (SdkTracerProviderBuilder) builder;
    hookContexts();
    if (hasProcessors(provider)) {
      provider.addSpanProcessor(ProfgateTracing.processor());
      provider.addSpanProcessor(SdkResources.complete(provider));
    }
  }

  /** A provider with none exports nothing, and would begin to record spans for the agent alone. */
  private static boolean hasProcessors(SdkTracerProviderBuilder provider) {
    try {
      Field processors = SdkTracerProviderBuilder.class.getDeclaredField("spanProcessors");
      processors.setAccessible(true);
      return !((Collection<?>) processors.get(provider)).isEmpty();
    } catch (ReflectiveOperationException | RuntimeException e) {
      Log.debug("cannot tell whether the SDK exports spans: " + e);
      return true;
    }
  }

  @Override
  public Object followQuarkusScope(Object scope, Object storage) {
    return quarkusContexts((ContextStorage) storage).follow((Scope) scope);
  }

  private QuarkusContexts quarkusContexts(ContextStorage storage) {
    if (quarkus == null) {
      synchronized (this) {
        if (quarkus == null) {
          quarkus = new QuarkusContexts(storage);
        }
      }
    }
    return quarkus;
  }

  @Override
  public void followVertxContext() {
    QuarkusContexts contexts = quarkus;
    if (contexts != null) {
      contexts.update();
    }
  }

  @Override
  public void followReactor() throws ReflectiveOperationException {
    new ReactorLabels(new ObservedSpans()).install();
  }

  @Override
  public Resumptions followCoroutines() throws ReflectiveOperationException {
    return new CoroutineLabels(new ObservedSpans());
  }
}
