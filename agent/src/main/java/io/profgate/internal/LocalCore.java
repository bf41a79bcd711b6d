package io.profgate.internal;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Environment;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;
import io.profgate.internal.base.Startup;
import io.profgate.internal.base.Threads;
import io.profgate.internal.frameworks.FrameworkPatches;
import io.profgate.internal.labels.Activations;
import io.profgate.internal.session.Hooks;
import io.profgate.internal.session.Session;
import io.profgate.internal.settings.SettingSources;
import java.lang.instrument.Instrumentation;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** The core itself. It keeps at most one session, and lets no failure of a start or stop escape. */
final class LocalCore implements Core {
  private final Hooks hooks = new Hooks();
  private volatile Session session;
  private Session stopped;
  private Map<String, String> options;
  private Thread shutdownHook;

  @Override
  public synchronized void start(
      Map<String, String> newOptions,
      Supplier<Map.Entry<Duration, String>> scheduler,
      BiConsumer<byte[], Map<String, String>> exporter) {
    try {
      if (session != null
          && scheduler == null
          && exporter == null
          && (newOptions.isEmpty() || newOptions.equals(options))) {
        Log.debug("the agent is already running");
        return;
      }
      stop();
      if (stopped != null && stopped.isAlive()) {
        Log.error("cannot start: the last run is still stopping");
        return;
      }
      stopped = null;
      Startup.prepare();
      options = new HashMap<>(newOptions);
      hooks.scheduler = scheduler;
      hooks.exporter = exporter;
      Session fresh =
          new Session(
              new SettingSources(options, System.getProperties(), Environment.read()), hooks);
      shutdownHook = Threads.daemon("shutdown", fresh::stop);
      Runtime.getRuntime().addShutdownHook(shutdownHook);
      session = fresh;
      fresh.start();
    } catch (Throwable e) {
      Log.failure("start", e);
    }
  }

  @Override
  public synchronized void stop() {
    if (session == null) {
      return;
    }
    stopped = session;
    session = null;
    try {
      stopped.stop();
      Runtime.getRuntime().removeShutdownHook(shutdownHook);
    } catch (IllegalStateException e) {
      Log.debug("stopped during the JVM's shutdown");
    } catch (Throwable e) {
      Log.failure("stop", e);
    }
  }

  @Override
  public boolean isRunning() {
    return session != null;
  }

  @Override
  public Map<String, Long> counters() {
    return Counter.snapshot();
  }

  @Override
  public void useResource(Map<String, String> resource) {
    hooks.sdkResource = resource;
  }

  @Override
  public void useInstrumentation(Object instrumentation) {
    hooks.instrumentation = (Instrumentation) instrumentation;
  }

  @Override
  public void cameInAs(String way) {
    Setup.cameInAs(way);
    if (way.equals(Setup.JAVA_AGENT) || way.equals(Setup.ATTACH)) {
      FrameworkPatches.install(hooks.instrumentation);
      Setup.warnIfNotAnExtension();
    }
  }

  @Override
  public void report(String part, String obstacle) {
    if (obstacle == null) {
      Setup.hooked(Setup.Part.valueOf(part));
    } else {
      Setup.unhooked(Setup.Part.valueOf(part), obstacle);
    }
  }

  @Override
  public Boolean patchesFrameworks() {
    return FrameworkPatches.areInstalled();
  }

  @Override
  public void applicationStarting(String name) {
    if (hooks.applicationName == null) {
      hooks.applicationName = name;
    }
    hooks.applicationStarting = true;
  }

  @Override
  public void applicationStarted() {
    hooks.applicationStarting = false;
    Setup.warnIfNotAnExtension();
  }

  @Override
  public Map<String, String> ownResource() {
    Session running = session;
    return running == null ? Collections.emptyMap() : running.ownResource();
  }

  @Override
  public Boolean isEnabled() {
    Session running = session;
    return running != null && running.isEnabled();
  }

  @Override
  public void addChunkListener(Consumer<byte[]> listener) {
    hooks.listeners.add(listener);
  }

  @Override
  public void removeChunkListener(Consumer<byte[]> listener) {
    hooks.listeners.remove(listener);
  }

  @Override
  public String profileIdMode() {
    Session running = session;
    return running == null ? "off" : running.profileIdMode();
  }

  @Override
  public Object enterSpan(Object span, Function<Object, String[]> reader) {
    return Activations.enterSpan(span, reader);
  }

  @Override
  public Object enterLabels(String[] pairs) {
    return Activations.enterLabels(pairs);
  }

  @Override
  public Object enterCaptured(Object captured) {
    return Activations.enterCaptured(captured);
  }

  @Override
  public Object capture(boolean withStack) {
    return Activations.capture(withStack);
  }

  @Override
  public void exit(Object token) {
    Activations.exit(token);
  }

  @Override
  public BiFunction<Object, Function<Object, String[]>, Object> directEnterSpan() {
    return Activations::enterSpan;
  }

  @Override
  public Consumer<Object> directExit() {
    return Activations::exit;
  }
}
