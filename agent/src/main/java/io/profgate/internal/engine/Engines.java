package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.util.Collections;
import java.util.EnumSet;
import java.util.LinkedHashSet;
import java.util.Set;

/** Chooses and starts an engine. */
public final class Engines {
  private static final Set<Event> MAKING_METHOD_IDS =
      EnumSet.of(Event.ALLOC, Event.LIVE, Event.LOCK);

  private final Instrumentation instrumentation;
  private Engine engine;
  private Settings chosenFor;
  private Set<Event> started;
  private boolean jdkHasFailed;

  /** The instrumentation may be null. */
  public Engines(Instrumentation instrumentation) {
    this.instrumentation = instrumentation;
  }

  /** The engine that the last {@link #start} chose. */
  public Engine current() {
    return engine;
  }

  /** Whether generated classes now rule out the running engine, or some of its events. */
  public boolean needsRestart() {
    return engine instanceof AsyncProfilerEngine
        && (shouldLeaveAsyncProfiler(chosenFor)
            || MethodIdGuard.samplesLeak() && !Collections.disjoint(started, MAKING_METHOD_IDS));
  }

  private boolean shouldLeaveAsyncProfiler(Settings settings) {
    return settings.get(Setting.ENGINE).equals("auto")
        && !jdkHasFailed
        && (MethodIdGuard.lacksNames() || MethodIdGuard.samplesLeak());
  }

  /** Starts recording, and returns the events that are recorded. */
  public Set<Event> start(Settings settings, Set<Event> events) throws IOException {
    if (settings == chosenFor && !(engine instanceof AsyncProfilerEngine)) {
      return engine.start(settings, events);
    }
    String wanted = settings.get(Setting.ENGINE);
    if (wanted.equals("jfr")) {
      startJdk(settings, events, Setting.ENGINE + " is jfr; set it to auto");
    } else if (!shouldLeaveAsyncProfiler(settings) || !tryJdk(settings, events)) {
      try {
        startAsyncProfiler(settings, events);
        if (settings.isSet(Setting.JFR_SETTINGS)) {
          Log.warnOnce(
              "jfr settings",
              Setting.JFR_SETTINGS
                  + " has no effect with async-profiler; set "
                  + Setting.ENGINE
                  + "=jfr");
        }
      } catch (IOException | RuntimeException | LinkageError e) {
        String cause = "async-profiler cannot run: " + Log.describe(e);
        // The JDK's recorder is no cure for a passing failure, or for a full temp folder.
        if (!wanted.equals("auto") || settings == chosenFor || e instanceof TempFolder.Unusable) {
          throw new IOException(cause, e);
        }
        try {
          startJdk(settings, events, cause);
        } catch (IOException also) {
          throw new IOException(
              cause + ". Nor can the JDK's recorder: " + Log.describe(also), also);
        }
        Log.warnOnce(cause, "using the JDK's recorder, because " + cause);
      }
    }
    chosenFor = settings;
    return started;
  }

  private void startAsyncProfiler(Settings settings, Set<Event> events) throws IOException {
    // The same one after a retuning, since it has learnt the allocation rate.
    engine = engine instanceof AsyncProfilerEngine ? engine : new AsyncProfilerEngine();
    Set<Event> safe = new LinkedHashSet<>(events);
    if (MethodIdGuard.samplesLeak() && safe.removeAll(MAKING_METHOD_IDS)) {
      Log.warnOnce(
          "leaking samples",
          "allocations and locks are no longer recorded, because their samples hold native memory"
              + " for each generated class; the jfr engine does not");
    }
    started = safe.isEmpty() ? safe : engine.start(settings, safe);
    Setup.useEngine("async-profiler");
    Setup.note(Setup.Part.WALL_SAMPLES, wallObstacle(settings, events));
  }

  private static String wallObstacle(Settings settings, Set<Event> events) {
    if (events.contains(Event.WALL)) {
      return "";
    }
    if (!settings.get(Setting.EVENTS).contains(Event.WALL)) {
      return "wall samples are turned off; add wall to " + Setting.EVENTS;
    }
    return settings.isSet(Setting.DUTY_ORDER)
        ? "the duty cycle takes wall samples only in their turn; remove " + Setting.DUTY_ORDER
        : "the application's scheduler does not ask for wall samples; have it name wall";
  }

  private boolean tryJdk(Settings settings, Set<Event> events) {
    try {
      startJdk(settings, events, "async-profiler cannot follow this JVM's generated classes");
    } catch (IOException | RuntimeException e) {
      jdkHasFailed = !(e instanceof TempFolder.Unusable);
      Log.failure("change to the JDK's recorder", e);
      return false;
    }
    Log.warnOnce(
        "generated classes",
        "using the JDK's recorder from now on, because async-profiler cannot follow this JVM's"
            + " generated classes in bounded memory; it takes no wall samples");
    return true;
  }

  private void startJdk(Settings settings, Set<Event> events, String reason) throws IOException {
    try {
      engine = new JdkEngine(instrumentation);
      started = engine.start(settings, events);
      Setup.useEngine("jfr");
      Setup.note(
          Setup.Part.WALL_SAMPLES,
          "the JDK's recorder takes no wall samples, and is in use because " + reason);
    } catch (NoClassDefFoundError e) {
      throw new IOException(
          "this JVM has no Flight Recorder, which needs 8u262 or the jdk.jfr module", e);
    }
  }
}
