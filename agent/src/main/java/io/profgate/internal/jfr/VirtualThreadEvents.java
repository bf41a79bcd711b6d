package io.profgate.internal.jfr;

import io.profgate.internal.jfr.Layout.Role;
import io.profgate.internal.jfr.SampledThread.Held;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Makes one of async-profiler's chunks show each virtual thread as a thread of its own. A carrier's
 * samples go to the thread that was mounted, and a park becomes the wall samples and the lock event
 * that a platform thread would have had. So any reader of JFR gets them. Times are ticks, which for
 * async-profiler are nanoseconds.
 */
public final class VirtualThreadEvents {
  static final String RESUMED_STACK_EVENT = "profgate.ResumedStack";

  /** Why a virtual thread does not run. */
  public enum State {
    PARKED,
    BLOCKED,
    WAITING_FOR_CARRIER,
    PINNED
  }

  /** async-profiler's key for a thread that sleeps in a system call. */
  private static final long SLEEPING = 2;

  private static final int MAX_SAMPLES_IN_AN_EVENT = 100_000;
  private static final int ON_TIME_DIVISOR = 8;
  private static final int FIRST_JAVA_THAT_UNMOUNTS_AT_MONITORS = 24;

  private static final class Mount {
    final Thread thread;
    final long start;
    final long end;
    StackTraceElement[] resumedStack;

    Mount(Thread thread, long start, long end, StackTraceElement[] resumedStack) {
      this.thread = thread;
      this.start = start;
      this.end = end;
      this.resumedStack = resumedStack;
    }
  }

  private static final class Virtual {
    final SampleTimes times;
    long cpuSamples;
    long cpuNanos;

    Virtual(long key) {
      times = new SampleTimes(key);
    }
  }

  private final Output out;
  private final AgentTypes types;
  private final AddedConstants constants;
  private final Sampling sampling;
  private final Collection<SampledThread> recorded;
  private final long wallNanos;
  private final long lockNanos;
  private final Map<Long, NavigableMap<Long, Mount>> mountsByCarrier = new HashMap<>();
  private final Map<Thread, Virtual> threads = new HashMap<>();
  private final Map<State, Long> states = new EnumMap<>(State.class);
  private long othersKey;

  /** A wall interval of 0, or a lock interval below 0, means that those are not recorded. */
  VirtualThreadEvents(
      Output out,
      AgentTypes types,
      AddedConstants constants,
      Sampling sampling,
      Collection<SampledThread> recorded,
      long wallNanos,
      long lockNanos) {
    this.out = out;
    this.types = types;
    this.constants = constants;
    this.sampling = sampling;
    this.recorded = recorded;
    this.wallNanos = wallNanos;
    this.lockNanos = lockNanos;
  }

  /** The stack has the frames that the thread resumed with, and may be null. */
  public void addMount(
      long carrierId, Thread thread, long start, long end, StackTraceElement[] stack) {
    mountsByCarrier
        .computeIfAbsent(carrierId, absent -> new TreeMap<>())
        .put(start, new Mount(thread, start, end, stack));
  }

  /** The time counts {@code own} times for the thread, and {@code others} times for no thread. */
  public void addWall(
      Thread thread,
      StackTraceElement[] stack,
      State state,
      long from,
      long until,
      double own,
      double others) {
    if (wallNanos == 0 || until <= from) {
      return;
    }
    long length = until - from;
    long samples = roundAtRandom(length * own / wallNanos);
    if (samples > 0) {
      // Readers take a sample to reach half an interval to each side.
      long inset = samples == 1 || length < wallNanos ? length / 2 : spacing(length, samples) / 2;
      Virtual virtual = virtual(thread);
      virtual.times.add(from + inset, until - inset);
      writeWall(virtual.times.threadKey, stack, state, from + inset, until - inset, samples);
    }
    long otherSamples = roundAtRandom(length * others / wallNanos);
    if (otherSamples > 0) {
      writeWall(othersKey(), stack, state, from, until, otherSamples);
    }
  }

  private long spacing(long length, long samples) {
    return Math.min(wallNanos, length / samples);
  }

  private void writeWall(
      long threadKey, StackTraceElement[] stack, State state, long first, long last, long samples) {
    long type = types.source.find("profiler.WallClockSample").id;
    long stackKey = constants.stack(stack);
    for (long left = samples; left > 0; left -= MAX_SAMPLES_IN_AN_EVENT) {
      long count = Math.min(left, MAX_SAMPLES_IN_AN_EVENT);
      long span = last - first > 1 ? last - first : 0;
      out.event(type, first, threadKey, stackKey, stateKey(state), count, span);
    }
  }

  /**
   * Adds a wait that stands for so much of the thread's time, and of other threads'.
   *
   * @param blocker the class of a lock that it parked on, or null for a monitor
   */
  public void addLockWait(
      Thread thread,
      StackTraceElement[] stack,
      String blocker,
      long start,
      long length,
      long ownNanos,
      long othersNanos) {
    if (lockNanos < 0) {
      return;
    }
    // A reader weighs an event by its length or the interval, so a short wait is written again.
    long weight = Math.max(Math.max(length, lockNanos), ownNanos / 4);
    for (long left = roundAtRandom((double) ownNanos / weight); left > 0; left--) {
      Virtual virtual = virtual(thread);
      virtual.times.add(start, start);
      long written = weight > Math.max(length, lockNanos) ? weight : length;
      writeLockWait(virtual.times.threadKey, stack, blocker, start, written);
    }
    long othersLength = Math.max(othersNanos, lockNanos);
    if (othersNanos > 0 && roundAtRandom((double) othersNanos / othersLength) > 0) {
      writeLockWait(othersKey(), stack, blocker, start, othersLength);
    }
  }

  private void writeLockWait(
      long threadKey, StackTraceElement[] stack, String blocker, long start, long length) {
    Type type = types.source.find(blocker == null ? "jdk.JavaMonitorEnter" : "jdk.ThreadPark");
    long[] values = new long[type.fields.length];
    values[type.indexOf("startTime")] = start;
    values[type.indexOf("duration")] = length;
    values[type.threadIndex()] = threadKey;
    values[type.indexOf("stackTrace")] = constants.stack(stack);
    if (blocker != null) {
      values[type.indexOf("parkedClass")] = constants.type(blocker);
    }
    out.event(type.id, values);
  }

  /** So that waits of one length do not all round the same way. */
  private static long roundAtRandom(double amount) {
    return (long) (amount + ThreadLocalRandom.current().nextDouble());
  }

  private long stateKey(State state) {
    return states.computeIfAbsent(state, absent -> constants.state("STATE_" + state));
  }

  private long othersKey() {
    if (othersKey == 0) {
      othersKey = constants.virtualThread("[other virtual threads]", 0);
    }
    return othersKey;
  }

  @SuppressWarnings("deprecation") // threadId() needs Java 19.
  private Virtual virtual(Thread thread) {
    return threads.computeIfAbsent(
        thread,
        absent -> {
          String name = thread.getName().isEmpty() ? "virtual-" + thread.getId() : thread.getName();
          return new Virtual(constants.virtualThread(name, thread.getId()));
        });
  }

  /** Moves the carriers' samples, once all mounts are there. */
  public void finish() {
    for (SampledThread carrier : recorded) {
      if (carrier.isCarrier) {
        moveSamples(carrier, mountsByCarrier.getOrDefault(carrier.javaId, new TreeMap<>()));
      }
    }
    for (Virtual virtual : threads.values()) {
      long weight = virtual.cpuSamples == 0 ? 0 : virtual.cpuNanos / virtual.cpuSamples;
      if (weight > 0 && weight != sampling.cpuWeightNanos) {
        sampling.cpuWeightsByThread.put(virtual.times.threadKey, weight);
      }
    }
  }

  private void moveSamples(SampledThread carrier, NavigableMap<Long, Mount> mounts) {
    List<Held> samples = carrier.takeHeld();
    samples.sort(Comparator.comparingLong(Held::start));
    countTurns(samples);
    long cpuWeight = sampling.cpuWeightsByThread.getOrDefault(carrier.key, sampling.cpuWeightNanos);
    for (Held sample : samples) {
      Map.Entry<Long, Mount> latest = mounts.floorEntry(sample.start());
      Mount mount =
          latest != null && sample.start() <= latest.getValue().end ? latest.getValue() : null;
      if (sample.role == Role.MONITOR && unmountsAtMonitors()) {
        // async-profiler takes the start of such a wait from whichever carrier it ends on.
        continue;
      }
      if (mount != null && sample.role != Role.LIVE_OBJECT) {
        move(sample, mount, cpuWeight);
      } else if (sample.role == Role.WALL) {
        // A carrier with nothing mounted is idle, and its time is nobody's.
        continue;
      }
      out.event(sample.layout.type.id, sample.values);
    }
  }

  private boolean unmountsAtMonitors() {
    return sampling.javaVersion >= FIRST_JAVA_THAT_UNMOUNTS_AT_MONITORS;
  }

  /**
   * A late wall sample stands for the turns that its carrier missed. No reader can tell that once
   * the samples are apart, so it goes into their counts.
   */
  private void countTurns(List<Held> samples) {
    List<Held> wall = new ArrayList<>(samples);
    wall.removeIf(sample -> sample.role != Role.WALL || sample.layout.weight < 0);
    long covered = wall.isEmpty() ? 0 : wall.get(0).start() - wallNanos;
    for (Held sample : wall) {
      long uncovered = sample.end() - covered + wallNanos / ON_TIME_DIVISOR;
      long turns = Math.max(1, Math.min(uncovered / wallNanos, MAX_SAMPLES_IN_AN_EVENT));
      sample.values[sample.layout.weight] = turns;
      covered = Math.min(covered + turns * wallNanos, sample.end() + wallNanos);
    }
  }

  private void move(Held sample, Mount mount, long cpuWeight) {
    Layout layout = sample.layout;
    Virtual virtual = virtual(mount.thread);
    sample.values[layout.thread] = virtual.times.threadKey;
    if (layout.timeSpan >= 0 && sample.end() > mount.end) {
      sample.values[layout.timeSpan] = mount.end - sample.start();
    }
    virtual.times.add(sample.start(), sample.end());
    if (sample.role == Role.CPU) {
      virtual.cpuSamples++;
      virtual.cpuNanos += cpuWeight;
    }
    int state = layout.type.indexOf("state");
    if (sample.role == Role.WALL && sample.values[state] == SLEEPING) {
      sample.values[state] = stateKey(State.PINNED);
    }
    if (mount.resumedStack != null && (sample.role == Role.CPU || sample.role == Role.WALL)) {
      long stack = constants.stack(mount.resumedStack);
      long length = mount.end - mount.start;
      out.event(types.resumedStack, mount.start, length, virtual.times.threadKey, stack);
      mount.resumedStack = null;
    }
  }

  /** By {@link Thread#getId}. */
  @SuppressWarnings("deprecation") // threadId() needs Java 19.
  void addSampleTimes(Map<Long, SampleTimes> byJavaId) {
    threads.forEach(
        (thread, virtual) -> {
          virtual.times.seal();
          byJavaId.put(thread.getId(), virtual.times);
        });
  }
}
