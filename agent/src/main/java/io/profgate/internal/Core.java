package io.profgate.internal;

import java.time.Duration;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * The agent behind its public API. The jar can be in several class loaders at once, as an extension
 * and as a library, say; then all copies use the first one's core. So only the JDK's types appear
 * here, and the methods stay as they are. One that an older first copy lacks does nothing, and
 * returns null.
 */
public interface Core {
  /** This JVM's core. */
  Core INSTANCE = CoreFinder.find();

  /**
   * Starts the agent. One that runs is restarted if this call brings anything new, else left alone.
   *
   * @param scheduler gives a period's length and events (null to pause, empty for all); may be null
   * @param exporter takes a gzipped chunk and its resource; may be null
   */
  void start(
      Map<String, String> options,
      Supplier<Map.Entry<Duration, String>> scheduler,
      BiConsumer<byte[], Map<String, String>> exporter);

  void stop();

  boolean isRunning();

  Map<String, Long> counters();

  /** Gives the OpenTelemetry SDK's resource. */
  void useResource(Map<String, String> resource);

  /** Gives a {@code java.lang.instrument.Instrumentation}. */
  void useInstrumentation(Object instrumentation);

  /** Names a way in, as {@link io.profgate.internal.base.Setup} does. */
  void cameInAs(String way);

  /**
   * Says what keeps a part from working, or with null that it works.
   *
   * @param part the name of a {@link io.profgate.internal.base.Setup.Part}
   */
  void report(String part, String obstacle);

  /** Whether the agent patches tracers and frameworks as they load. */
  Boolean patchesFrameworks();

  /**
   * Says that a framework is starting, and gives its name for the application, which may be null.
   */
  void applicationStarting(String name);

  void applicationStarted();

  /** What the agent knows of this JVM without an SDK. It is empty unless the agent is on. */
  Map<String, String> ownResource();

  /** Whether the agent is started, and not turned off by its settings. */
  Boolean isEnabled();

  void addChunkListener(Consumer<byte[]> listener);

  void removeChunkListener(Consumer<byte[]> listener);

  /** Which spans get {@code pyroscope.profile.id}: off, root or innermost. */
  String profileIdMode();

  /**
   * Makes a span current, or with null none. Like the other two entries, it returns a token for
   * {@link #exit}, or null.
   *
   * @param reader may be called later, on any thread, and must not throw. It gives null for an
   *     invalid span, or four strings: the IDs of the trace, the span and its local root (null if
   *     unknown), and one that is null unless the trace is unsampled. If it is also a {@code
   *     ToIntFunction<Object>}, that gives a hash of the span's trace ID, or 0, and must be quick.
   */
  Object enterSpan(Object span, Function<Object, String[]> reader);

  Object enterLabels(String[] pairs);

  Object enterCaptured(Object captured);

  Object capture(boolean withStack);

  void exit(Object token);

  /**
   * {@link #enterSpan} as one of the JDK's types, which another copy of the jar can call without
   * reflection.
   */
  BiFunction<Object, Function<Object, String[]>, Object> directEnterSpan();

  /** The same for {@link #exit}. */
  Consumer<Object> directExit();
}
