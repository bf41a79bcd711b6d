package io.profgate.otel;

import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizer;
import io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizerProvider;
import io.profgate.Profgate;
import io.profgate.internal.Core;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;

/**
 * Starts the agent with OpenTelemetry's Java agent or an autoconfigured SDK. Not for direct use.
 */
public final class ProfgateExtension implements AutoConfigurationCustomizerProvider {
  @Override
  public void customize(AutoConfigurationCustomizer configuration) {
    try {
      ProfgateTracing.wrapStorage();
      configuration.addTracerProviderCustomizer(
          (tracing, properties) -> tracing.addSpanProcessor(ProfgateTracing.processor()));
      configuration.addResourceCustomizer(
          (resource, properties) -> {
            start(() -> SdkResources.use(resource));
            return resource;
          });
    } catch (RuntimeException | LinkageError e) {
      Log.failure("hook into OpenTelemetry", e);
    }
  }

  /** Last, so that the resource is final. */
  @Override
  public int order() {
    return Integer.MAX_VALUE;
  }

  static void start(Runnable preparation) {
    try {
      preparation.run();
      ProfgateTracing.checkStorage();
      borrowInstrumentation();
      Profgate.start();
    } catch (RuntimeException | LinkageError e) {
      Log.failure("start", e);
    }
  }

  private static void borrowInstrumentation() {
    try {
      Object instrumentation =
          Class.forName("io.opentelemetry.javaagent.bootstrap.InstrumentationHolder")
              .getMethod("getInstrumentation")
              .invoke(null);
      Core.INSTANCE.useInstrumentation(instrumentation);
      if (ProfgateTracing.isInsideTracingAgent()) {
        Core.INSTANCE.cameInAs(Setup.EXTENSION);
      }
    } catch (ReflectiveOperationException e) {
      Log.debug("not inside OpenTelemetry's Java agent");
    }
  }
}
