package io.profgate.internal.session;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Startup;
import io.profgate.internal.base.Version;
import io.profgate.internal.engine.Engines;
import io.profgate.internal.jfr.ChunkEditor;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.jfr.Output;
import io.profgate.internal.labels.Collector;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import io.profgate.internal.upload.ExporterSender;
import io.profgate.internal.upload.HttpSender;
import io.profgate.internal.upload.Payload;
import io.profgate.internal.upload.Sender;
import io.profgate.internal.upload.Uploader;
import java.io.IOException;
import java.util.Set;
import java.util.function.LongUnaryOperator;

/**
 * Turns an engine's chunks into labelled ones and passes them on. Only the session's thread uses
 * it.
 */
final class Recorder {
  /** Each cut loses a few samples, so pressure brings no more than two a second. */
  private static final long MIN_EARLY_CUT_NANOS = 500_000_000;

  private final Hooks hooks;
  private final Engines engines;
  private final ChunkEditor editor = new ChunkEditor();
  private final Uploader uploader = new Uploader();
  private final ListenerThread listeners;
  private Settings settings;
  private Sender sender;
  private Collector collector;
  private JvmHealth health;
  private boolean recording;
  private boolean announced;
  private long lastCutNanos;
  private long activationsDroppedBefore = Counter.ACTIVATIONS_DROPPED.get();

  Recorder(Hooks hooks) {
    this.hooks = hooks;
    engines = new Engines(hooks.instrumentation);
    listeners = new ListenerThread(hooks.listeners);
  }

  /** Takes new settings. Nothing may be recording. */
  void configure(Settings newSettings) {
    settings = newSettings;
    announced = false;
    boolean enabled = settings.get(Setting.ENABLED);
    if (health != null) {
      health.close();
    }
    health = enabled && settings.get(Setting.JVM_HEALTH) ? JvmHealth.open() : null;
    if (!enabled) {
      closeCollector();
      return;
    }
    if (hooks.exporter != null) {
      sender = new ExporterSender(hooks.exporter);
    } else {
      Startup startup = new Startup(settings.startupGraceNanos(), hooks.instrumentation);
      sender =
          settings.get(Setting.ENDPOINT).getScheme() == null
              ? null
              : new HttpSender(settings, startup);
    }
    if (sender != null) {
      uploader.configure(
          sender,
          settings.get(Setting.UPLOAD_QUEUE_SIZE),
          settings.get(Setting.UPLOAD_MAX_ATTEMPTS));
    }
  }

  boolean isRecording() {
    return recording;
  }

  /** Whether the engine or its events must change, which takes a stop and a start. */
  boolean needsRestart() {
    return engines.needsRestart();
  }

  /** Whether {@link #tick} has work more often than the settings file needs reading. */
  boolean isCollecting() {
    return collector != null;
  }

  void start(Set<Event> events) throws IOException {
    if (health != null) {
      health.clear();
    }
    Set<Event> taken = engines.start(settings, events);
    recording = !taken.isEmpty();
    lastCutNanos = System.nanoTime();
    collector = collector == null ? new Collector() : collector;
    collector.activate(
        settings.get(Setting.LABEL_BUFFER_SIZE),
        engines.current().seesVirtualThreads(),
        engines.current().lastSampleTimes());
    if (recording && !announced) {
      announced = true;
      Log.info(
          "agent "
              + Version.TEXT
              + " records "
              + taken
              + " with "
              + engines.current().name()
              + (sender == null ? "" : ", for " + sender.destination()));
    }
  }

  /** The work between cuts. */
  void tick() throws IOException {
    uploader.watch();
    if (!recording) {
      if (collector != null) {
        collector.discard();
      }
      if (health != null) {
        health.clear();
      }
      return;
    }
    collector.drain();
    if (health != null) {
      health.readIfDue();
    }
    if (System.nanoTime() - lastCutNanos >= MIN_EARLY_CUT_NANOS
        && (collector.isFull() || engines.current().isFull())) {
      cut();
    }
  }

  void cut() throws IOException {
    if (recording) {
      beforeCut();
      engines.current().cut(this::deliver);
    }
  }

  void stop() throws IOException {
    if (recording) {
      recording = false;
      try {
        beforeCut();
      } finally {
        engines.current().stop(this::deliver);
      }
    }
  }

  /** Ends the other threads, giving them until the deadline to finish their work. */
  void close(long deadlineNanos) {
    closeCollector();
    if (health != null) {
      health.close();
    }
    uploader.close(deadlineNanos);
    listeners.close(deadlineNanos);
  }

  private void closeCollector() {
    if (collector != null) {
      collector.close();
      collector = null;
    }
  }

  private void beforeCut() {
    lastCutNanos = System.nanoTime();
    if (settings.get(Setting.GC_BEFORE_CUT)) {
      System.gc();
    }
    if (health != null) {
      health.beforeCut();
    }
  }

  private void deliver(JfrChunk chunk) {
    Counter.CHUNKS_RECORDED.add(1);
    try {
      Output labelled = label(chunk);
      listeners.offer(labelled);
      if (sender != null) {
        uploader.offer(
            new Payload(
                labelled,
                chunk,
                Resources.of(settings, hooks.sdkResource),
                settings.get(Setting.UPLOAD_COMPRESSION)));
      }
    } catch (RuntimeException | OutOfMemoryError e) {
      Counter.CHUNKS_DROPPED.add(1);
      Log.failure("label a chunk, which is dropped", e);
      collector.discard();
    }
  }

  private Output label(JfrChunk chunk) {
    LongUnaryOperator toTicks = engines.current().clock();
    ChunkEditor.Draft draft = editor.edit(chunk, engines.current().eventFilter());
    collector.label(draft.sampledThreads(), toTicks, draft.cutTicks(), draft::addSpan);
    if (health != null) {
      health.writeTo(draft, toTicks);
    }
    long dropped = Counter.ACTIVATIONS_DROPPED.get() - activationsDroppedBefore;
    activationsDroppedBefore += dropped;
    if (dropped > 0) {
      Log.warnOnce(
          "dropped activations",
          dropped
              + " span activations were dropped, and their samples have no span; raise "
              + Setting.LABEL_BUFFER_SIZE
              + ", or look for scopes that are never closed");
    }
    if (Counter.LABELS_DROPPED.get() > 0) {
      Log.warnOnce(
          "dropped labels",
          Counter.LABELS_DROPPED.get()
              + " scoped labels were dropped: each needs a value and a key of 1 to 128"
              + " characters, 32 can be in force, and a chunk holds 8 MB of them");
    }
    return draft.finish(dropped);
  }
}
