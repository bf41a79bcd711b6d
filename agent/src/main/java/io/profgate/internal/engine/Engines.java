package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.util.Set;

/** Chooses and starts an engine. */
public final class Engines {
  private final Instrumentation instrumentation;
  private Engine engine;
  private Settings chosenFor;
  private Set<Event> started;

  /** The instrumentation may be null. */
  public Engines(Instrumentation instrumentation) {
    this.instrumentation = instrumentation;
  }

  /** The engine that the last {@link #start} chose. */
  public Engine current() {
    return engine;
  }

  /** Starts recording, and returns the events that are recorded. */
  public Set<Event> start(Settings settings, Set<Event> events) throws IOException {
    if (settings == chosenFor) {
      return engine.start(settings, events);
    }
    String wanted = settings.get(Setting.ENGINE);
    if (wanted.equals("jfr")) {
      startJdk(settings, events);
    } else {
      try {
        // The same one after a retuning, since it has learnt the allocation rate.
        engine = engine instanceof AsyncProfilerEngine ? engine : new AsyncProfilerEngine();
        started = engine.start(settings, events);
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
        if (!wanted.equals("auto")) {
          throw new IOException(cause, e);
        }
        try {
          startJdk(settings, events);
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

  private void startJdk(Settings settings, Set<Event> events) throws IOException {
    try {
      engine = new JdkEngine(instrumentation);
      started = engine.start(settings, events);
    } catch (NoClassDefFoundError e) {
      throw new IOException(
          "this JVM has no Flight Recorder, which needs 8u262 or the jdk.jfr module", e);
    }
  }
}
