package io.profgate.internal.session;

import java.lang.instrument.Instrumentation;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * What the application and other agents contribute to a session. Any but the listeners may be null.
 */
public final class Hooks {
  public final Collection<Consumer<byte[]>> listeners = new CopyOnWriteArrayList<>();
  public volatile Supplier<Map.Entry<Duration, String>> scheduler;
  public volatile BiConsumer<byte[], Map<String, String>> exporter;
  public volatile Map<String, String> sdkResource;
  public volatile String applicationName;
  public volatile boolean applicationStarting;
  public volatile Instrumentation instrumentation;
}
