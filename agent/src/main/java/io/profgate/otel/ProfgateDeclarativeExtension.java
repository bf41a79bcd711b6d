package io.profgate.otel;

import io.opentelemetry.sdk.autoconfigure.declarativeconfig.DeclarativeConfigurationCustomizer;
import io.opentelemetry.sdk.autoconfigure.declarativeconfig.DeclarativeConfigurationCustomizerProvider;

/**
 * Starts the agent with an SDK that is configured by a YAML file. Not for direct use. That file's
 * model is not stable yet, so no processor is added to it: the resource comes with the first span.
 */
public final class ProfgateDeclarativeExtension
    implements DeclarativeConfigurationCustomizerProvider {
  @Override
  public void customize(DeclarativeConfigurationCustomizer configuration) {
    ProfgateExtension.start(ProfgateTracing::wrapStorage);
  }
}
