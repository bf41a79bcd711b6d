package io.profgate.internal.engine;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Streams;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongUnaryOperator;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Records with async-profiler, into a file that is unlinked as soon as it is open. */
final class AsyncProfilerEngine implements Engine {
  /** The file and the profiler's stack storage only grow, so a run ends at either limit. */
  private static final long MAX_RUN_NANOS = TimeUnit.MINUTES.toNanos(5);

  private static final long MAX_FILE_BYTES = 32 << 20;
  private static final long FULL_CHUNK_BYTES = 4 << 20;

  private static final long AMPLE_DESCRIPTORS = 16_384;
  private static final Pattern DESCRIPTOR_LIMIT = Pattern.compile("Max open files\\s+(\\d+)");
  private static final String ALLOCATION_SAMPLE = "jdk.ObjectAllocationInNewTLAB";
  private static final Predicate<String> ALL_EVENTS = name -> true;

  private AsyncProfiler profiler;
  private Settings settings;
  private Set<Event> events;
  private RandomAccessFile file;
  private Volume volume;
  private long offset;
  private long runStartNanos;
  private boolean isFileSpent;
  private LiveRuns liveRuns;
  private AllocationThrottle throttle;
  private long runAllocInterval;

  @Override
  public String name() {
    return "async-profiler";
  }

  @Override
  public Set<Event> start(Settings newSettings, Set<Event> newEvents) throws IOException {
    AllocationThrottle fresh = throttleFor(newSettings);
    if (throttle == null || !throttle.hasLimitsOf(fresh)) {
      throttle = fresh;
    }
    settings = newSettings;
    events = newEvents;
    liveRuns = new LiveRuns();
    profiler = NativeLibrary.load(settings);
    startRun();
    return events;
  }

  private static AllocationThrottle throttleFor(Settings settings) {
    // Before Java 11, and with `tlab`, each new TLAB costs a trap whatever the interval.
    String arguments =
        settings.isSet(Setting.PROFILER_ARGS) ? settings.get(Setting.PROFILER_ARGS) : "";
    boolean applies =
        !System.getProperty("java.specification.version", "").matches("1\\.8|9|10")
            && !arguments.matches("(.*,)?(tlab|alloc|all|live)([=,].*)?");
    long processors = Runtime.getRuntime().availableProcessors();
    return new AllocationThrottle(
        settings.get(Setting.ALLOC_INTERVAL),
        applies ? processors * settings.get(Setting.ALLOC_MAX_RATE) : 0);
  }

  private boolean isThrottled() {
    return throttle.isOn() && (events.contains(Event.ALLOC) || events.contains(Event.LIVE));
  }

  private long allocInterval() {
    if (!isThrottled()) {
      return settings.get(Setting.ALLOC_INTERVAL);
    }
    long forLive = liveRuns.leastInterval(Runtime.getRuntime().totalMemory());
    return Math.max(throttle.interval(), events.contains(Event.LIVE) ? forLive : 0);
  }

  private void startRun() throws IOException {
    Path path = TempFolder.get(settings, 2 * FULL_CHUNK_BYTES).resolve("recording.jfr");
    if (path.toString().contains(",") || path.toString().contains("%")) {
      throw new IOException(
          "it cannot write to a path with , or % in it; change " + Setting.TEMP_DIR);
    }
    RandomAccessFile opened = new RandomAccessFile(path.toFile(), "rw");
    try {
      runAllocInterval = allocInterval();
      execute(startCommand() + ",file=" + path);
      file = opened;
      volume = new Volume(path.getParent().getParent().toFile());
      offset = 0;
      isFileSpent = false;
      runStartNanos = System.nanoTime();
    } finally {
      if (file != opened) {
        opened.close();
      }
      Files.deleteIfExists(path);
    }
  }

  private String startCommand() {
    // jfropts=15 leaves out the command line, system properties, libraries and CPU load.
    StringBuilder command =
        new StringBuilder("start,jfr,clock=monotonic,jfropts=15,chunktime=0,chunksize=0");
    command.append(",jstackdepth=").append(settings.get(Setting.STACK_DEPTH));
    if (events.contains(Event.CPU)) {
      command.append(",event=").append(timer());
      command.append(",interval=").append(settings.get(Setting.CPU_INTERVAL));
    }
    if (events.contains(Event.WALL)) {
      command.append(",wall=").append(settings.get(Setting.WALL_INTERVAL));
    }
    if (events.contains(Event.ALLOC) || events.contains(Event.LIVE)) {
      command.append(",alloc=").append(runAllocInterval);
    }
    if (events.contains(Event.LIVE)) {
      command.append(",live");
    }
    if (events.contains(Event.LOCK)) {
      command.append(",lock=").append(settings.get(Setting.LOCK_THRESHOLD));
    }
    if (events.contains(Event.NATIVE_ALLOC)) {
      command.append(",nativemem=").append(settings.get(Setting.NATIVE_ALLOC_INTERVAL));
    }
    if (settings.isSet(Setting.PROFILER_ARGS)) {
      command.append(',').append(settings.get(Setting.PROFILER_ARGS));
    }
    return command.toString();
  }

  /**
   * A timer for each thread counts from zero at the thread's start and at each run's, so it never
   * sees short threads, and sees a large pool in bursts. The one timer of the process has no such
   * bias, and the measured CPU time makes up for the signals that it loses on busy cores.
   */
  private String timer() {
    String chosen = settings.get(Setting.CPU_TIMER);
    if (chosen.equals("auto")) {
      return "itimer";
    }
    if (!chosen.equals("perf")) {
      return chosen;
    }
    // On macOS "cpu" is the wall sampler in disguise, which cannot run twice.
    if (NativeLibrary.isMac() || !hasAmpleDescriptors()) {
      Log.warnOnce(
          "perf events",
          "perf events need Linux and a file descriptor for each thread, so there are no kernel"
              + " frames; raise `ulimit -n` to "
              + AMPLE_DESCRIPTORS);
      return "itimer";
    }
    return "cpu";
  }

  private static boolean hasAmpleDescriptors() {
    try {
      // Perf events take a descriptor for each thread, and those must not be the application's
      // last.
      Matcher limit = DESCRIPTOR_LIMIT.matcher(Streams.readText("/proc/self/limits"));
      return !limit.find() || Long.parseLong(limit.group(1)) >= AMPLE_DESCRIPTORS;
    } catch (IOException e) {
      return false;
    }
  }

  private void execute(String command) throws IOException {
    // Every command resets the profiler's log, which would otherwise be standard output.
    profiler.execute(
        "log=stderr,loglevel=" + settings.get(Setting.PROFILER_LOG_LEVEL) + "," + command);
  }

  @Override
  public void cut(Consumer<JfrChunk> sink) throws IOException {
    if (isRunOver() || file.length() > MAX_FILE_BYTES || volume.isCrowdedBy(file.length())) {
      liveRuns.endRun();
      endRun(true, sink);
    } else {
      liveRuns.noteCut();
      execute("dump,jfr");
      offset = readChunk(file, offset, watchersBefore(sink));
    }
  }

  private boolean isRunOver() {
    if (events.contains(Event.LIVE)) {
      return listsLiveObjectsAtCut();
    }
    return allocInterval() != runAllocInterval || System.nanoTime() - runStartNanos > MAX_RUN_NANOS;
  }

  @Override
  public void stop(Consumer<JfrChunk> sink) throws IOException {
    if (file != null) {
      endRun(false, sink);
    }
  }

  private void endRun(boolean restart, Consumer<JfrChunk> sink) throws IOException {
    long from = offset;
    Consumer<JfrChunk> lastSink = watchersBefore(sink);
    try (RandomAccessFile ended = file) {
      file = null;
      execute("stop");
      try {
        // Before the reading, to keep the gap short.
        if (restart) {
          startRun();
        }
      } finally {
        readChunk(ended, from, lastSink);
      }
    }
  }

  private Consumer<JfrChunk> watchersBefore(Consumer<JfrChunk> sink) {
    return volume.checkBefore(throttleBefore(sink).andThen(MethodIdGuard::note));
  }

  /** A sink for a chunk of the run under way, which tells the throttle of it first. */
  private Consumer<JfrChunk> throttleBefore(Consumer<JfrChunk> sink) {
    if (!isThrottled()) {
      return sink;
    }
    long interval = runAllocInterval;
    return chunk -> {
      long samples = chunk.count(ALLOCATION_SAMPLE);
      throttle.note(samples, interval, chunk.durationNanos);
      liveRuns.noteAllocated((double) samples * interval);
      sink.accept(chunk);
    };
  }

  /** Returns the offset of the next chunk. */
  private static long readChunk(RandomAccessFile source, long from, Consumer<JfrChunk> sink)
      throws IOException {
    byte[] header = new byte[JfrChunk.HEADER_SIZE];
    source.seek(from);
    long size = source.read(header) == header.length ? JfrChunk.finishedSize(header) : -1;
    if (size < 0 || size > source.length() - from) {
      Counter.CHUNKS_DROPPED.add(1);
      throw new IOException("async-profiler left its chunk unfinished; is the temp folder full?");
    }
    Chunks.read(header, size, source, sink);
    return from + size;
  }

  @Override
  public boolean isFull() throws IOException {
    MethodIdGuard.check();
    isFileSpent = file.length() > MAX_FILE_BYTES;
    return file.length() - offset > FULL_CHUNK_BYTES || volume.isCrowdedBy(file.length());
  }

  @Override
  public LongUnaryOperator clock() {
    return LongUnaryOperator.identity();
  }

  @Override
  public Predicate<String> eventFilter() {
    return ALL_EVENTS;
  }

  @Override
  public boolean samplesOnlyJava() {
    return false;
  }

  @Override
  public long lockInterval() {
    return 0;
  }

  @Override
  public boolean listsLiveObjectsAtCut() {
    return events.contains(Event.LIVE) && (liveRuns.isLastCut() || isFileSpent);
  }

  @Override
  public boolean seesVirtualThreads() {
    return false;
  }

  @Override
  public Supplier<ByteBuffer> lastSampleTimes() {
    return profiler.lastSampleTimes;
  }
}
