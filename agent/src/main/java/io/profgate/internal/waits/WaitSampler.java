package io.profgate.internal.waits;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Log;
import io.profgate.internal.base.Setup;
import io.profgate.internal.base.Threads;
import io.profgate.internal.jfr.ChunkEditor;
import io.profgate.internal.jfr.Holdup;
import io.profgate.internal.jfr.Sampling;
import io.profgate.internal.jfr.VirtualThreadEvents;
import io.profgate.internal.labels.LabelledThread;
import io.profgate.internal.labels.VirtualSamples;
import java.lang.instrument.Instrumentation;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/**
 * Records what async-profiler's samples cannot tell: which virtual thread a carrier ran, where
 * virtual threads are parked, who holds up a request, and how long it waits for a core.
 *
 * <pre>
 * the JDK's hooks -> ThreadEvents -> ParkSampler  --+
 * the threads in a span -> HolderSampler, CoreSampler +-> the chunk, at each cut
 * the control group -> Throttling ------------------+
 * </pre>
 *
 * <p>Its own thread takes a turn at each wall interval. That thread and the session's take this
 * object's monitor, and the application's threads never do. It lasts from a start of the engine to
 * its stop.
 */
public final class WaitSampler {
  private static final int FIRST_JAVA_WITH_MODULES = 9;
  private static final int FIRST_JAVA_WITH_VIRTUAL_THREADS = 21;
  private static final int MAX_HOLDUPS = 32_768;
  private static final long STOP_NANOS = 500_000_000;

  /** The sampler's own cost must not grow with a finer wall interval. */
  private static final long SHORTEST_TURN_NANOS = 5_000_000;

  /** A shorter wait cannot matter to a request, and may have no sample. */
  private static final long SHORTEST_HOLDUP_NANOS = 5_000_000;

  private final Thread thread = Threads.daemon("waits", this::run);
  private final List<Holdup> holdups = new ArrayList<>();
  private final Supplier<List<LabelledThread>> platformThreads;
  private final ThreadEvents events;
  private final long wallIntervalNanos;
  private final long lockIntervalNanos;
  private final long turnNanos;
  private final HolderSampler holders;
  private final CoreSampler cores = new CoreSampler(this::add);

  /** Null where virtual threads are not followed. */
  private final ParkSampler parks;

  private boolean hasManagement = true;
  private volatile boolean stopping;

  /**
   * Starts sampling. A wall interval of 0, or a lock interval below 0, means that those are not
   * recorded.
   *
   * @param instrumentation may be null
   */
  public WaitSampler(
      Instrumentation instrumentation,
      Supplier<ByteBuffer> lastSampleTimes,
      Supplier<List<LabelledThread>> platformThreads,
      long wallIntervalNanos,
      long lockIntervalNanos,
      long turnNanos) {
    this.platformThreads = platformThreads;
    this.wallIntervalNanos = wallIntervalNanos;
    this.lockIntervalNanos = lockIntervalNanos;
    this.turnNanos = Math.max(turnNanos, SHORTEST_TURN_NANOS);
    boolean follows = hook(instrumentation);
    events = new ThreadEvents(follows, lastSampleTimes);
    events.rehearse();
    holders = new HolderSampler(events, this::add);
    boolean samplesWaits = wallIntervalNanos > 0 || lockIntervalNanos >= 0;
    parks = follows ? new ParkSampler(events, this.turnNanos, samplesWaits) : null;
    JdkHooks.listener = events;
    thread.start();
  }

  /** Returns whether virtual threads are hooked. */
  private static boolean hook(Instrumentation instrumentation) {
    long version = Sampling.runningJavaVersion();
    if (instrumentation == null || version < FIRST_JAVA_WITH_MODULES) {
      return false;
    }
    boolean hasVirtualThreads = version >= FIRST_JAVA_WITH_VIRTUAL_THREADS;
    JdkHooks.install(instrumentation, hasVirtualThreads);
    return hasVirtualThreads && JdkHooks.virtualObstacle() == null;
  }

  /** Null where virtual threads are not followed. */
  public VirtualSamples virtualSamples() {
    return parks == null ? null : events;
  }

  private void run() {
    Throttling throttling = new Throttling(this::add, turnNanos);
    long last = System.nanoTime();
    for (long turn = 0; !stopping; turn++) {
      LockSupport.parkNanos(last + turnNanos - System.nanoTime());
      // An interrupt meant for the application would make every park return at once.
      Thread.interrupted();
      long now = System.nanoTime();
      try {
        takeTurn(throttling, now, now - last, turn % 2 == 0);
      } catch (RuntimeException | OutOfMemoryError e) {
        Log.failure("sample waits", e);
      }
      last = now;
    }
  }

  private synchronized void takeTurn(
      Throttling throttling, long now, long gapNanos, boolean readsClocks) {
    if (parks != null) {
      parks.turn(now, gapNanos);
    }
    if (wallIntervalNanos == 0) {
      return;
    }
    throttling.turn(now, gapNanos);
    try {
      if (hasManagement) {
        lookAtRequests(now, gapNanos, readsClocks);
      }
    } catch (LinkageError | UnsupportedOperationException e) {
      hasManagement = false;
      Log.info("without the JVM's management API, locks' holders and waits for a core are unknown");
    }
  }

  private void lookAtRequests(long now, long gapNanos, boolean readsClocks) {
    List<Thread> waiting = new ArrayList<>();
    for (LabelledThread labelled : platformThreads.get()) {
      Object request = labelled.request();
      if (request == null) {
        continue;
      }
      if (labelled.thread().getState() != Thread.State.RUNNABLE) {
        waiting.add(labelled.thread());
      } else if (readsClocks) {
        cores.read(labelled.thread(), labelled.thread(), request);
      }
    }
    holders.turn(waiting, now, gapNanos);
    if (readsClocks) {
      for (CarrierLog carrier : events.carriers()) {
        Mount mount = carrier.current(now);
        if (mount != null && events.slots.isLabelled(Wait.idOf(mount.thread))) {
          cores.read(mount.thread, mount.carrier, mount.start);
        }
      }
      cores.endTurn();
    }
  }

  private void add(Holdup holdup) {
    if (holdup.end - holdup.start < SHORTEST_HOLDUP_NANOS) {
      return;
    }
    if (holdups.size() < MAX_HOLDUPS) {
      holdups.add(holdup);
    } else {
      Counter.WAITS_DROPPED.add(1);
    }
  }

  /** Whether a cut is due before its time. */
  public synchronized boolean isFull() {
    return holdups.size() > MAX_HOLDUPS / 2 || parks != null && parks.isFull();
  }

  /** The Java IDs of the threads whose samples belong to virtual threads. */
  public synchronized List<Long> carrierIds() {
    return parks == null ? Collections.emptyList() : parks.carrierIds();
  }

  /** Adds all up to the draft's cut. Its CPU samples must have their weights already. */
  public void writeTo(ChunkEditor.Draft draft) {
    VirtualThreadEvents virtual = null;
    synchronized (this) {
      if (parks != null) {
        virtual = draft.virtualThreads(wallIntervalNanos, lockIntervalNanos);
        WaitWriter waits = new WaitWriter(virtual, events.slots, this::add, turnNanos);
        parks.writeTo(virtual, draft.cutTicks(), waits);
      }
      holders.flush();
      // A later one belongs with the samples of the next chunk.
      holdups.removeIf(holdup -> draft.addHoldup(holdup));
    }
    if (virtual != null) {
      virtual.finish();
      draft.sampling().carrierThreads = 0;
    }
    reportObstacle(draft.sampling().carrierThreads > 0);
  }

  /** Only a JVM that runs virtual threads is told that they are not followed. */
  private static void reportObstacle(boolean hasUnfollowedThreads) {
    if (!hasUnfollowedThreads) {
      Setup.hooked(Setup.Part.VIRTUAL_THREADS);
      return;
    }
    String misfit = JdkHooks.virtualObstacle();
    Setup.unhooked(
        Setup.Part.VIRTUAL_THREADS,
        "virtual threads get no span labels and no wall time, because "
            + (misfit == null
                ? "a library cannot hook the JDK; start the JVM with -javaagent:profgate-agent.jar"
                : "the agent's hook does not fit this JDK (" + misfit + "); upgrade the agent"));
  }

  /** Ends the thread. What it has recorded can still be written. */
  public void stop() {
    stopping = true;
    LockSupport.unpark(thread);
    Threads.join(thread, System.nanoTime() + STOP_NANOS);
    JdkHooks.listener = null;
  }
}
