package io.profgate;

import io.profgate.internal.Core;
import io.profgate.internal.base.Percent;
import io.profgate.internal.frameworks.Callbacks;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Starts and stops the agent from code. There is one agent in a JVM, however it was loaded.
 *
 * <pre>{@code
 * Profgate.builder().serviceName("shop").endpoint("http://profgate:4319").start();
 * }</pre>
 *
 * <p>A failure to profile is logged to standard error, and never thrown.
 */
public final class Profgate {
  private Profgate() {}

  /** Starts with the settings of the environment, system properties and file, unless running. */
  public static void start() {
    builder().start();
  }

  /** A builder, whose settings beat those from all other places. */
  public static Builder builder() {
    return new Builder();
  }

  /** Sends the last chunk, within {@code shutdown.timeout}, and ends the agent's threads. */
  public static void stop() {
    Core.INSTANCE.stop();
  }

  /** Whether the agent is started. It is also while a schedule or {@code enabled} pauses it. */
  public static boolean isRunning() {
    return Core.INSTANCE.isRunning();
  }

  /** Totals since the JVM started, such as {@code chunks.sent} and {@code chunks.dropped}. */
  public static Map<String, Long> counters() {
    return Core.INSTANCE.counters();
  }

  /** Gives each period's results to a listener, across stops and starts, until it is removed. */
  public static Registration addListener(Listener listener) {
    Objects.requireNonNull(listener, "listener");
    Consumer<byte[]> decoder = chunk -> listener.onResults(new Results(chunk));
    Core.INSTANCE.addChunkListener(decoder);
    return () -> Core.INSTANCE.removeChunkListener(decoder);
  }

  /** A listener's registration. */
  public interface Registration extends AutoCloseable {
    /** Removes the listener. */
    @Override
    void close();
  }

  /** Collects settings for a start. */
  public static final class Builder {
    private final Map<String, String> options = new HashMap<>();
    private Scheduler scheduler;
    private Exporter exporter;

    private Builder() {}

    /** Sets any setting by its key, such as {@code cpu.interval}. */
    public Builder set(String key, String value) {
      options.put(Objects.requireNonNull(key, "key"), value);
      return this;
    }

    /** The gateway's URL, or {@code none} to upload nothing. */
    public Builder endpoint(String url) {
      return set("endpoint", url);
    }

    /** The service's name. Beside an OpenTelemetry SDK, the SDK's is used. */
    public Builder serviceName(String name) {
      return set("service.name", name);
    }

    /** One of {@code auto}, {@code async-profiler} and {@code jfr}. */
    public Builder engine(String name) {
      return set("engine", name);
    }

    /** Any of cpu, wall, alloc, lock, live and native-alloc. */
    public Builder events(String... names) {
      return set("events", String.join(",", names));
    }

    /** The length of a period, and so of a chunk. */
    public Builder uploadInterval(Duration interval) {
      return set("upload.interval", interval.toMillis() + "ms");
    }

    /** Adds a label to every chunk's resource. */
    public Builder label(String key, String value) {
      options.merge(
          "labels",
          Percent.encode(key) + "=" + Percent.encode(value),
          (before, added) -> before + "," + added);
      return this;
    }

    /** Replaces the continuous schedule and the duty cycle. */
    public Builder scheduler(Scheduler own) {
      scheduler = own;
      return this;
    }

    /** Replaces the HTTP upload. The queue and its retries stay. */
    public Builder exporter(Exporter own) {
      exporter = own;
      return this;
    }

    /** Starts the agent. One that runs with other options is restarted with these. */
    public void start() {
      Core.INSTANCE.start(
          options,
          scheduler == null ? null : adapt(scheduler),
          exporter == null ? null : adapt(exporter));
      Callbacks.libraryStarting();
    }

    private static Supplier<Map.Entry<Duration, String>> adapt(Scheduler own) {
      return () -> own.next().asEntry();
    }

    private static BiConsumer<byte[], Map<String, String>> adapt(Exporter own) {
      return (gzip, resource) -> {
        try {
          own.export(new Chunk(gzip, resource));
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
      };
    }
  }
}
