package io.profgate.internal.engine;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Threads;
import io.profgate.internal.jfr.EndedThreads;
import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.LongUnaryOperator;
import java.util.function.Predicate;
import java.util.function.Supplier;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Name;
import jdk.jfr.Period;
import jdk.jfr.Recording;
import jdk.jfr.RecordingState;

/**
 * Records with the JDK's own Flight Recorder.
 *
 * <p>A recording on disk ends the JVM when its folder fills or cannot be written to. So each chunk
 * is a recording in memory, which the JDK writes to a {@link JdkDump} when it is the last one to
 * stop. Beside a recording of the application's it is never the last, and {@link JdkSharing} takes
 * over. At exit the JDK's own shutdown hook does the stopping.
 */
final class JdkEngine implements Engine {
  private static final long EXIT_WAIT_NANOS = TimeUnit.SECONDS.toNanos(30);
  private static final String CHUNK_END = "profgate.ChunkEnd";

  /** Never recorded. Its hook runs just before the JDK writes a chunk, on whichever thread. */
  @Name(CHUNK_END)
  @Period("endChunk")
  static final class ChunkEnd extends jdk.jfr.Event {}

  private final Instrumentation instrumentation;
  private final JdkClock clock = new JdkClock();
  private final JdkChunkSize size = new JdkChunkSize();
  private final JdkSharing sharing = new JdkSharing();
  private final EndedThreads endedThreads = new EndedThreads();
  private final Runnable chunkEndHook = this::prepareDump;
  private Set<Event> events;
  private boolean hasToldLimits;
  private JdkStartGate gate;
  private Map<String, String> values;
  private JdkEvents chosen;
  private Predicate<String> filter;

  // Shared with the hook.
  private volatile Settings settings;
  private volatile Recording recording;
  private volatile boolean stopping;
  private volatile JdkDump dump;
  private volatile Throwable dumpFailure;

  JdkEngine(Instrumentation instrumentation) {
    this.instrumentation = instrumentation;
  }

  @Override
  public String name() {
    return "jfr";
  }

  @Override
  public Set<Event> start(Settings newSettings, Set<Event> wanted) throws IOException {
    settings = newSettings;
    events = new LinkedHashSet<>(wanted);
    events.retainAll(JdkEvents.SUPPORTED);
    warnOfIgnored(settings, events.size() < wanted.size());
    if (events.isEmpty()) {
      return events;
    }
    if (!FlightRecorder.isAvailable()) {
      throw new IOException("this JVM has no Flight Recorder");
    }
    tellLimits();
    gate = new JdkStartGate(settings, instrumentation);
    if (gate.isOpen()) {
      begin();
    } else {
      Log.info(
          "the JDK's recorder waits for the application's network settings, for at most "
              + Setting.STARTUP_GRACE);
    }
    return events;
  }

  private void begin() throws IOException {
    if (FlightRecorder.isInitialized()) {
      setUpAndRecord();
      return;
    }
    TimeZoneReset reset = new TimeZoneReset();
    try {
      setUpAndRecord();
    } finally {
      reset.apply();
    }
  }

  private void setUpAndRecord() throws IOException {
    JdkOptions.initializeRecorder(settings, instrumentation);
    chosen = new JdkEvents(settings, events);
    filter = chosen::isOurs;
    values = new HashMap<>(chosen.values());
    values.put(CHUNK_END + "#enabled", "true");
    values.put(CHUNK_END + "#period", "endChunk");
    FlightRecorder.register(JdkClock.Mark.class);
    FlightRecorder.addPeriodicEvent(ChunkEnd.class, chunkEndHook);
    try {
      startRecording();
      if (!isShared()) {
        // The first chunk too needs one before it, for the threads that end while it is recorded.
        closeRecording();
        readLastDump(empty -> {});
        startRecording();
      }
    } finally {
      if (recording == null) {
        FlightRecorder.removePeriodicEvent(chunkEndHook);
      }
    }
    sharing.holdIfNeeded();
  }

  private void startRecording() {
    Recording fresh = new Recording();
    try {
      fresh.setName(JdkSharing.OWN_NAME);
      fresh.setSettings(values);
      fresh.setToDisk(false);
      fresh.start();
      size.beginChunk();
      sharing.begin(fresh.getStartTime());
      recording = fresh;
    } finally {
      if (recording != fresh) {
        fresh.close();
      }
    }
    JdkClock.mark();
  }

  /** No chunk shows these, so nothing behind the agent can say them. */
  private void tellLimits() {
    if (hasToldLimits) {
      return;
    }
    hasToldLimits = true;
    if (events.contains(Event.ALLOC)) {
      Log.info(
          "the JDK's recorder gives a thread's allocations to whichever method it samples next, so"
              + " totals are right and each method's share is rough; async-profiler has no such"
              + " limit");
    }
    if (events.contains(Event.CPU) && !JdkOptions.namesInlinedMethods()) {
      Log.info(
          "the JDK's recorder gives the time of inlined methods to their neighbours; start the JVM"
              + " with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
    }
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
    // The last chunk is for stop(), and a recording started now would never be written.
    if (Threads.isJvmExiting()) {
      return;
    }
    if (recording == null) {
      if (gate.isOpen()) {
        begin();
      }
      return;
    }
    if (recording.getState() != RecordingState.RUNNING) {
      throw new IOException("something else stopped the recording");
    }
    JdkClock.mark();
    if (isShared()) {
      sharing.cut(learnBefore(sink), size);
      size.beginChunk();
      return;
    }
    closeRecording();
    try (JdkDump written = takeDump()) {
      try {
        // Before the reading, to keep the gap short.
        if (!Threads.isJvmExiting()) {
          startRecording();
        }
      } finally {
        written.read(learnBefore(sink), size);
      }
    }
  }

  private boolean isShared() {
    return sharing.isHolding() || !JdkSharing.others().isEmpty();
  }

  @Override
  public void stop(Consumer<JfrChunk> sink) throws IOException {
    try {
      if (recording == null) {
        return;
      }
      JdkClock.mark();
      if (Threads.isJvmExiting()) {
        finishAtExit(sink);
      } else if (isShared()) {
        sharing.cut(learnBefore(sink), size);
      } else {
        closeRecording();
        readLastDump(sink);
      }
    } finally {
      FlightRecorder.removePeriodicEvent(chunkEndHook);
      if (recording != null && !Threads.isJvmExiting()) {
        recording.close();
        recording = null;
        sharing.release(chunk -> {});
      }
    }
  }

  /** The JDK's hook stops the recordings and then the recorder. A stop from here would race it. */
  private void finishAtExit(Consumer<JfrChunk> sink) throws IOException {
    long deadline = System.nanoTime() + EXIT_WAIT_NANOS;
    while (recording.getState() == RecordingState.RUNNING && System.nanoTime() - deadline < 0) {
      LockSupport.parkNanos(2_000_000);
    }
    recording = null;
    if (dump == null && sharing.isHolding()) {
      sharing.finishAtExit(learnBefore(sink), deadline - System.nanoTime());
    } else {
      readLastDump(sink);
    }
  }

  private void readLastDump(Consumer<JfrChunk> sink) throws IOException {
    try (JdkDump written = takeDump()) {
      written.read(learnBefore(sink), size);
    }
  }

  private void closeRecording() {
    stopping = true;
    try {
      recording.close();
    } finally {
      stopping = false;
      recording = null;
    }
  }

  /** Runs under the recorder's lock, so no other recording can start before the write. */
  private void prepareDump() {
    try {
      Recording ending = recording;
      if ((stopping || Threads.isJvmExiting())
          && ending != null
          && ending.getState() == RecordingState.RUNNING
          && dump == null
          && !isShared()) {
        dump = JdkDump.reserve(ending, settings, size);
      }
    } catch (Throwable e) {
      // The JDK would print it on the application's standard output.
      dumpFailure = e;
    }
  }

  private JdkDump takeDump() throws IOException {
    JdkDump taken = dump;
    Throwable failure = dumpFailure;
    dump = null;
    dumpFailure = null;
    if (taken == null) {
      Counter.CHUNKS_DROPPED.add(1);
      throw new IOException(
          failure == null ? "another recording took the chunk" : Log.describe(failure), failure);
    }
    return taken;
  }

  private Consumer<JfrChunk> learnBefore(Consumer<JfrChunk> sink) {
    return chunk -> {
      clock.learn(chunk);
      adaptThresholds(chunk);
      sink.accept(endedThreads.addTo(chunk));
    };
  }

  private void adaptThresholds(JfrChunk chunk) {
    if (!chosen.adaptTo(chunk)) {
      return;
    }
    values.putAll(chosen.values());
    if (recording != null && !Threads.isJvmExiting()) {
      recording.setSettings(values);
    }
  }

  @Override
  public boolean isFull() {
    if (recording == null) {
      return gate.isOpen();
    }
    return sharing.needsCut() || !sharing.isHolding() && size.isFull(TempFolder.room(settings));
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
  public boolean samplesOnlyJava() {
    return true;
  }

  @Override
  public long lockInterval() {
    return chosen.lockInterval();
  }

  @Override
  public boolean listsLiveObjectsAtCut() {
    // jfr.settings may ask for old objects, which each chunk lists.
    return true;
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
