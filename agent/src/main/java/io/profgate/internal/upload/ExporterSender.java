package io.profgate.internal.upload;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.function.BiConsumer;

/** Hands chunks to the application's own exporter. */
public final class ExporterSender implements Sender {
  private final BiConsumer<byte[], Map<String, String>> exporter;

  /** The exporter asks for a retry with an {@link UncheckedIOException}. */
  public ExporterSender(BiConsumer<byte[], Map<String, String>> exporter) {
    this.exporter = exporter;
  }

  @Override
  public void send(Payload payload) throws IOException {
    try {
      exporter.accept(payload.gzip, payload.resource);
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }

  @Override
  public String destination() {
    return "the application's exporter";
  }
}
