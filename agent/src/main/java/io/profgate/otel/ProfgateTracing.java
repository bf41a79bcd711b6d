package io.profgate.otel;

import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.SpanProcessor;
import io.profgate.internal.Core;
import io.profgate.internal.base.Setup;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;

/**
 * Connects an OpenTelemetry SDK that is built by hand. The Java agent and an autoconfigured SDK
 * find the jar by themselves.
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
    useResource(resource);
    checkStorage();
    return processor();
  }

  static void wrapStorage() {
    if (REQUESTED.compareAndSet(false, true)) {
      ContextStorage.addWrapper(
          storage -> {
            wrapped = true;
            return new LabellingStorage(storage, ROOTS);
          });
    }
  }

  /**
   * OpenTelemetry ignores a late wrapper almost silently. This makes it build its storage, to see.
   */
  static void checkStorage() {
    ContextStorage.get();
    Core.INSTANCE.report(
        Setup.Part.SPANS.name(),
        wrapped
            ? null
            : "samples will carry no span IDs, because OpenTelemetry's Context was in use before"
                + " the agent could hook it; build the SDK, or call ProfgateTracing.install,"
                + " earlier");
  }

  /** That agent relocates the API that its extensions use. */
  static boolean isInsideTracingAgent() {
    return ContextStorage.class.getName().contains(".javaagent.shaded.");
  }

  static RootTracker processor() {
    return ROOTS;
  }

  static void useResource(Resource resource) {
    Map<String, String> attributes = new HashMap<>();
    resource
        .getAttributes()
        .forEach(
            (key, value) ->
                attributes.put(
                    key.getKey(),
                    value instanceof List
                        ? ((List<?>) value)
                            .stream().map(String::valueOf).collect(Collectors.joining(","))
                        : String.valueOf(value)));
    Core.INSTANCE.useResource(attributes);
  }
}
