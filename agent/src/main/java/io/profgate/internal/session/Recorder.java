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
import io.profgate.internal.labels.VirtualSamples;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import io.profgate.internal.upload.ExporterSender;
import io.profgate.internal.upload.FileSender;
import io.profgate.internal.upload.HttpSender;
import io.profgate.internal.upload.Payload;
import io.profgate.internal.upload.Sender;
import io.profgate.internal.upload.Uploader;
import io.profgate.internal.waits.WaitSampler;
import io.profgate.internal.weights.Calibration;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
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
  private final Calibration calibration = new Calibration();
  private final Uploader uploader = new Uploader();
  private final Outbox outbox;
  private final ListenerThread listeners;
  private Settings settings;
  private Sender sender;
  private Collector collector;
  private JvmHealth health;

  /** Null unless async-profiler records. */
  private WaitSampler waits;

  private boolean recording;
  private boolean announced;
  private long lastCutNanos;
  private long activationsDroppedBefore = Counter.ACTIVATIONS_DROPPED.get();

  Recorder(Hooks hooks) {
    this.hooks = hooks;
    engines = new Engines(hooks.instrumentation);
    outbox = new Outbox(hooks, uploader);
    listeners = new ListenerThread(hooks.listeners);
  }

  /** Takes new settings. Nothing may be recording. */
  void configure(Settings newSettings) {
    outbox.configure(newSettings);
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
    } else if ("file".equals(settings.get(Setting.ENDPOINT).getScheme())) {
      sender = new FileSender(settings.get(Setting.ENDPOINT));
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
    calibration.start(
        taken, engines.current().samplesOnlyJava(), settings.get(Setting.CPU_INTERVAL));
    collector = collector == null ? new Collector() : collector;
    waits = recording && !engines.current().seesVirtualThreads() ? sampleWaits(taken) : null;
    VirtualSamples virtualSamples = waits == null ? null : waits.virtualSamples();
    collector.activate(
        settings.get(Setting.LABEL_BUFFER_SIZE),
        engines.current().seesVirtualThreads() || virtualSamples != null,
        virtualSamples,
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

  private WaitSampler sampleWaits(Set<Event> events) {
    return new WaitSampler(
        hooks.instrumentation,
        engines.current().lastSampleTimes(),
        collector::platformThreads,
        events.contains(Event.WALL) ? settings.get(Setting.WALL_INTERVAL) : 0,
        events.contains(Event.LOCK) ? settings.get(Setting.LOCK_THRESHOLD) : -1,
        settings.get(Setting.WALL_INTERVAL));
  }

  /** The work between cuts. */
  void tick() throws IOException {
    outbox.flushOnceNamed();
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
    calibration.tick();
    if (health != null) {
      health.readIfDue();
    }
    if (System.nanoTime() - lastCutNanos >= MIN_EARLY_CUT_NANOS
        && (collector.isFull() || waits != null && waits.isFull() || engines.current().isFull())) {
      cut();
    }
  }

  void cut() throws IOException {
    if (recording) {
      List<JfrChunk> chunks = new ArrayList<>();
      beforeCut(engines.current().listsLiveObjectsAtCut());
      try {
        engines.current().cut(chunks::add);
        if (chunks.isEmpty()) {
          calibration.skip();
        }
      } finally {
        deliver(chunks);
      }
    }
  }

  void stop() throws IOException {
    if (recording) {
      recording = false;
      List<JfrChunk> chunks = new ArrayList<>();
      try {
        beforeCut(true);
        calibration.stop();
      } finally {
        try {
          engines.current().stop(chunks::add);
        } finally {
          stopWaits(chunks);
        }
      }
    }
  }

  private void stopWaits(List<JfrChunk> lastChunks) {
    if (waits != null) {
      waits.stop();
    }
    try {
      deliver(lastChunks);
    } finally {
      waits = null;
    }
  }

  /** Ends the other threads, giving them until the deadline to finish their work. */
  void close(long deadlineNanos) {
    closeCollector();
    if (health != null) {
      health.close();
    }
    outbox.flush();
    uploader.close(deadlineNanos);
    listeners.close(deadlineNanos);
  }

  private void closeCollector() {
    if (collector != null) {
      collector.close();
      collector = null;
    }
  }

  private void beforeCut(boolean listsLiveObjects) {
    lastCutNanos = System.nanoTime();
    if (listsLiveObjects) {
      calibration.collectGarbage(settings.get(Setting.GC_BEFORE_CUT));
    }
    calibration.measure();
    if (health != null) {
      health.beforeCut();
    }
  }

  /** A cut gives one chunk, unless the JDK's recorder has begun others by itself. */
  private void deliver(List<JfrChunk> chunks) {
    double nanos = chunks.stream().mapToLong(chunk -> chunk.durationNanos).sum();
    chunks.forEach(chunk -> deliver(chunk, chunk.durationNanos / Math.max(nanos, 1)));
  }

  private void deliver(JfrChunk chunk, double shareOfCut) {
    Counter.CHUNKS_RECORDED.add(1);
    try {
      Output labelled = label(chunk, shareOfCut);
      listeners.offer(labelled);
      if (sender != null) {
        upload(labelled, chunk);
      }
    } catch (RuntimeException | OutOfMemoryError e) {
      Counter.CHUNKS_DROPPED.add(1);
      Log.failure("label a chunk, which is dropped", e);
      collector.discard();
    }
  }

  private void upload(Output labelled, JfrChunk chunk) {
    Map<String, String> resource = Resources.of(settings, hooks);
    int level = settings.get(Setting.UPLOAD_COMPRESSION);
    if (hooks.exporter == null && settings.get(Setting.PROTOCOL).equals("pyroscope")) {
      Payload.forPyroscope(labelled, chunk, resource, settings).forEach(outbox::offer);
    } else {
      outbox.offer(new Payload(labelled, chunk, resource, level));
    }
  }

  private Output label(JfrChunk chunk, double shareOfCut) {
    LongUnaryOperator toTicks = engines.current().clock();
    ChunkEditor.Draft draft =
        editor.edit(
            chunk,
            engines.current().eventFilter(),
            engines.current().lockInterval(),
            waits == null ? Collections.emptyList() : waits.carrierIds());
    calibration.apply(draft, chunk.durationNanos, shareOfCut, toTicks);
    if (waits != null) {
      waits.writeTo(draft);
    }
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
    if (Counter.WAITS_DROPPED.get() > 0) {
      Log.warnOnce(
          "dropped waits",
          Counter.WAITS_DROPPED.get()
              + " waits or their stacks were dropped, as more came at once than the agent holds;"
              + " raise "
              + Setting.WALL_INTERVAL
              + ", or shorten "
              + Setting.UPLOAD_INTERVAL);
    }
    return draft.finish(dropped);
  }
}
