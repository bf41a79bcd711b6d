package io.profgate.otel;

import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.SpanProcessor;
import io.profgate.internal.Core;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;
import io.profgate.internal.frameworks.Callbacks;
import io.profgate.internal.frameworks.FrameworkPatches;
import java.lang.reflect.Field;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Connects an OpenTelemetry SDK that is built by hand, where the jar is only a library. With {@code
 * -javaagent}, Spring Boot or an autoconfigured SDK this is not needed, and does no harm.
 *
 * <pre>{@code
 * SdkTracerProvider.builder().setResource(resource).addSpanProcessor(ProfgateTracing.install(resource));
 * Profgate.start();
 * }</pre>
 */
public final class ProfgateTracing {
  private static final RootTracker ROOTS = new RootTracker(new LocalRoots());
  private static final AtomicBoolean REQUESTED = new AtomicBoolean();
  private static volatile boolean wrapped;

  private ProfgateTracing() {}

  /**
   * Labels samples with the current span, and gives chunks the SDK's resource. Call it before
   * anything uses a {@code Context}: OpenTelemetry takes no hook after that.
   *
   * @return a processor to add to the tracer provider, which tracks local roots
   */
  public static SpanProcessor install(Resource resource) {
    wrapStorage();
    SdkResources.use(resource);
    checkStorage();
    return processor();
  }

  static void wrapStorage() {
    if (!REQUESTED.compareAndSet(false, true)) {
      return;
    }
    if (takesWrappers()) {
      reportOnSpans(null);
      ContextStorage.addWrapper(ProfgateTracing::wrap);
    } else {
      checkStorage();
    }
  }

  /** For a patch that puts the result in the place of a storage which is in use. */
  static ContextStorage wrapLate(ContextStorage storage) {
    REQUESTED.set(true);
    reportOnSpans(null);
    return wrapped ? storage : wrap(storage);
  }

  /** Asks without building the storage, which would shut other wrappers out. */
  private static boolean takesWrappers() {
    try {
      ClassLoader loader = ContextStorage.class.getClassLoader();
      Field initialized =
          Class.forName(ContextStorage.class.getName() + "Wrappers", true, loader)
              .getDeclaredField("storageInitialized");
      initialized.setAccessible(true);
      return !initialized.getBoolean(null);
    } catch (ReflectiveOperationException | RuntimeException e) {
      Log.debug("cannot tell whether OpenTelemetry still takes a wrapper: " + e);
      return true;
    }
  }

  private static ContextStorage wrap(ContextStorage storage) {
    wrapped = true;
    if (storage.getClass().getName().equals(FrameworkPatches.QUARKUS_STORAGE)
        && !Callbacks.areCalledByPatches()) {
      reportOnSpans(
          "samples will carry few span IDs, because Quarkus makes spans current where a library"
              + " cannot see it; start the JVM with -javaagent:profgate-agent.jar");
    }
    return new LabellingStorage(storage);
  }

  /**
   * OpenTelemetry ignores a late wrapper almost silently. This makes it build its storage, to see.
   */
  static void checkStorage() {
    ContextStorage.get();
    if (wrapped) {
      return;
    }
    String cure =
        isInsideTracingAgent()
            ? "another extension of OpenTelemetry's agent must not use it while it loads"
            : "start the JVM with -javaagent:profgate-agent.jar, or call ProfgateTracing.install"
                + " earlier";
    reportOnSpans(
        "samples will carry no span IDs, because OpenTelemetry's Context was in use before the"
            + " agent could hook it; "
            + cure);
  }

  /** Beside OpenTelemetry's agent, only the copy inside it can see the spans that matter. */
  private static void reportOnSpans(String obstacle) {
    if (isInsideTracingAgent() || !Setup.hasTracingAgent()) {
      Core.INSTANCE.report(Setup.Part.SPANS.name(), obstacle);
    }
  }

  /** That agent relocates the API that its extensions use. */
  static boolean isInsideTracingAgent() {
    return ContextStorage.class.getName().contains(".javaagent.shaded.");
  }

  static RootTracker processor() {
    return ROOTS;
  }
}
