package io.profgate.internal.engine;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Threads;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.LongUnaryOperator;
import java.util.function.Predicate;
import java.util.function.Supplier;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Recording;
import jdk.jfr.RecordingState;

/** Records with the JDK's own Flight Recorder. */
final class JdkEngine implements Engine {
  private static final long MAX_DISK_BYTES = 64 << 20;
  private static final long CLOSE_WAIT_NANOS = TimeUnit.SECONDS.toNanos(30);

  private final Instrumentation instrumentation;
  private final JdkClock clock = new JdkClock();
  private Recording recording;
  private Predicate<String> filter;
  private Path lastChunks;
  private long givenUpToTicks = Long.MIN_VALUE;

  JdkEngine(Instrumentation instrumentation) {
    this.instrumentation = instrumentation;
  }

  @Override
  public String name() {
    return "jfr";
  }

  @Override
  public Set<Event> start(Settings settings, Set<Event> events) throws IOException {
    Set<Event> taken = new LinkedHashSet<>(events);
    taken.retainAll(JdkEvents.SUPPORTED);
    warnOfIgnored(settings, taken.size() < events.size());
    if (taken.isEmpty()) {
      return taken;
    }
    if (!FlightRecorder.isAvailable()) {
      throw new IOException("this JVM has no Flight Recorder");
    }
    JdkOptions.apply(settings, instrumentation);
    JdkEvents chosen = new JdkEvents(settings, taken);
    filter = chosen::isOurs;
    lastChunks = TempFolder.get(settings).resolve("last.jfr");
    lastChunks.toFile().deleteOnExit();
    FlightRecorder.register(JdkClock.Mark.class);
    Recording fresh = new Recording();
    try {
      fresh.setName("profgate");
      fresh.setSettings(chosen.values());
      fresh.setToDisk(true);
      fresh.setMaxSize(MAX_DISK_BYTES);
      // The JDK's shutdown hook may stop the recording before ours runs. Either way it ends up
      // here.
      fresh.setDestination(lastChunks);
      fresh.start();
      recording = fresh;
    } finally {
      if (recording != fresh) {
        fresh.close();
      }
    }
    JdkClock.mark();
    return taken;
  }

  private static void warnOfIgnored(Settings settings, boolean lacksEvents) {
    if (lacksEvents && settings.isSet(Setting.EVENTS)) {
      Log.warnOnce(
          "jfr events",
          "the jfr engine records only " + JdkEvents.SUPPORTED + " of " + Setting.EVENTS);
    }
    for (Setting<?> setting :
        Arrays.asList(Setting.PROFILER_ARGS, Setting.PROFILER_LOG_LEVEL, Setting.CPU_TIMER)) {
      if (settings.isSet(setting)) {
        Log.warnOnce(setting.key, setting + " has no effect with the jfr engine");
      }
    }
  }

  @Override
  public void cut(Consumer<JfrChunk> sink) throws IOException {
    if (recording.getState() != RecordingState.RUNNING) {
      throw new IOException("something else stopped the recording");
    }
    JdkClock.mark();
    try (Recording finished = recording.copy(true)) {
      readNewChunks(finished.getStream(null, null), sink);
    }
    // Lowering the limit deletes all but the newest chunk at once.
    recording.setMaxSize(1);
    recording.setMaxSize(MAX_DISK_BYTES);
  }

  @Override
  public void stop(Consumer<JfrChunk> sink) throws IOException {
    if (recording == null) {
      return;
    }
    try (Recording ending = recording) {
      recording = null;
      JdkClock.mark();
      // At exit the JDK's hook stops it and then deletes its files. A stop from here would race
      // that.
      if (Threads.isJvmExiting() || !tryStop(ending)) {
        long deadline = System.nanoTime() + CLOSE_WAIT_NANOS;
        while (ending.getState() != RecordingState.CLOSED && System.nanoTime() - deadline < 0) {
          LockSupport.parkNanos(2_000_000);
        }
      }
      readNewChunks(Files.newInputStream(lastChunks), sink);
    } finally {
      Files.deleteIfExists(lastChunks);
    }
  }

  private static boolean tryStop(Recording running) {
    try {
      return running.stop();
    } catch (IllegalStateException alreadyStopped) {
      return false;
    }
  }

  private void readNewChunks(InputStream stream, Consumer<JfrChunk> sink) throws IOException {
    if (stream == null) {
      return;
    }
    try (DataInputStream in = new DataInputStream(stream)) {
      byte[] header = new byte[JfrChunk.HEADER_SIZE];
      while (in.read(header, 0, 1) > 0) {
        in.readFully(header, 1, header.length - 1);
        long size = JfrChunk.finishedSize(header);
        if (size < 0) {
          throw new IOException("the JDK's recorder left a chunk unfinished");
        }
        if (JfrChunk.startTicks(header) <= givenUpToTicks) {
          Chunks.skip(size - header.length, in);
          continue;
        }
        Chunks.read(
            header,
            size,
            in,
            chunk -> {
              clock.learn(chunk);
              sink.accept(chunk);
            });
        givenUpToTicks = JfrChunk.startTicks(header);
      }
    }
  }

  @Override
  public boolean isFull() {
    // The recorder starts a new chunk by itself at 12 MB, and getSize() counts finished ones.
    return recording.getSize() > MAX_DISK_BYTES / 2;
  }

  @Override
  public LongUnaryOperator clock() {
    return clock::toTicks;
  }

  @Override
  public Predicate<String> eventFilter() {
    return filter;
  }

  @Override
  public boolean seesVirtualThreads() {
    return true;
  }

  @Override
  public Supplier<ByteBuffer> lastSampleTimes() {
    return null;
  }
}
