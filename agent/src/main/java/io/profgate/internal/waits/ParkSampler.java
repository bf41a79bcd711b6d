package io.profgate.internal.waits;

import io.profgate.internal.base.Log;
import io.profgate.internal.jfr.VirtualThreadEvents;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * The wall sampler for virtual threads that are off their carriers. At each turn it looks only at
 * those that have parked since the last one, so a thread that stays parked costs nothing more. One
 * thread at a time may use it.
 */
final class ParkSampler {
  private static final int MAX_LABELLED_WAITS = 16_384;
  private static final int MAX_OTHER_WAITS = 1024;
  private static final int MAX_WAITS_IN_A_CHUNK = 65_536;

  /** For each processor and second. That is at most a twentieth of its time. */
  private static final long FRAMES_A_SECOND = 50_000;

  private static final int MAX_PROCESSORS = 4;

  /** Threads with no span get this part of it. */
  private static final int OTHERS_DIVISOR = 4;

  /** Above so many for each processor, the hooks' own cost counts, and the walks give way. */
  private static final double CALM_PARKS_A_SECOND = 5000;

  private static final double LEAST_BUDGET_SHARE = 0.04;
  private static final long BUDGET_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** A shorter mount is unlikely to get many samples. */
  private static final long LONG_MOUNT_NANOS = 5_000_000;

  /** A sample taken just before a cut can land in the next chunk. */
  private static final long CUT_SLACK_NANOS = 20_000_000;

  private final ThreadEvents events;
  private final StackTable stacks = new StackTable();
  private final WaitGroup labelled;
  private final WaitGroup others;
  private final boolean samplesWaits;
  private final int processors =
      Math.min(Runtime.getRuntime().availableProcessors(), MAX_PROCESSORS);

  /** By the start of the mount in which they were taken. */
  private final Map<Long, StackTraceElement[]> mountedStacks = new HashMap<>();

  private final Map<CarrierLog, int[]> countsSeen = new HashMap<>();
  private List<Mount> mountsAtCut = new ArrayList<>();
  private long allowedFrames = FRAMES_A_SECOND * processors;
  private long budgetStart = System.nanoTime();
  private long parks;

  /** With no samples of waits, it only tells whose the carriers' samples are. */
  ParkSampler(ThreadEvents events, long intervalNanos, boolean samplesWaits) {
    this.events = events;
    this.samplesWaits = samplesWaits;
    labelled = new WaitGroup(events, stacks, MAX_LABELLED_WAITS, intervalNanos);
    others = new WaitGroup(events, stacks, MAX_OTHER_WAITS, intervalNanos);
  }

  void turn(long now, long gapNanos) {
    events.turn++;
    labelled.advance(now, allowedFrames);
    others.advance(now, allowedFrames / OTHERS_DIVISOR);
    for (CarrierLog carrier : events.carriers()) {
      double standsFor = 1 + (double) count(carrier) / CarrierLog.RING_SIZE;
      carrier.takeListed(thread -> look(thread, now, gapNanos, standsFor));
      walkIfLongMounted(carrier.current(now));
    }
    boolean isSpent =
        labelled.spentFrames() > allowedFrames
            || others.spentFrames() > allowedFrames / OTHERS_DIVISOR;
    if (isSpent || now - budgetStart >= BUDGET_NANOS) {
      adapt(now);
    }
  }

  private void look(Thread thread, long now, long gapNanos, double standsFor) {
    long id = Wait.idOf(thread);
    long since = events.slots.parkedSince(id);
    if (!samplesWaits || since == VirtualSlots.UNKNOWN || events.watches.of(thread) != null) {
      return;
    }
    boolean isLabelled = events.slots.isLabelled(id);
    WaitGroup group = isLabelled ? labelled : others;
    Wait wait = group.offer(thread, since, now, gapNanos, standsFor);
    if (wait == null) {
      return;
    }
    // A mount writes its slot and then looks for a watch, so one side sees the other.
    if (events.slots.parkedSince(id) != since) {
      wait.end = since;
    }
    group.walkIfDue(wait, now, isLabelled ? allowedFrames : allowedFrames / OTHERS_DIVISOR);
  }

  /** Returns how many parked threads it had no room to list since the last turn. */
  private int count(CarrierLog carrier) {
    int[] seen = countsSeen.computeIfAbsent(carrier, absent -> new int[2]);
    int[] counts = {carrier.parks, carrier.unlisted};
    parks += counts[0] - seen[0];
    countsSeen.put(carrier, counts);
    return counts[1] - seen[1];
  }

  /**
   * The JVM brings a resumed thread's frames back only as it returns to them, and async-profiler
   * sees no others. One whole stack of the mount lets the gateway complete all its samples.
   */
  private void walkIfLongMounted(Mount mount) {
    if (mount == null
        || !mount.isResumed
        || mount.end - mount.start < LONG_MOUNT_NANOS
        || mount.resumedStack() != null
        || mountedStacks.containsKey(mount.start)) {
      return;
    }
    mountedStacks.put(mount.start, stacks.intern(mount.thread.getStackTrace()));
  }

  private void adapt(long now) {
    double seconds = Math.max(now - budgetStart, 1) / 1e9;
    double calm = Math.min(1, CALM_PARKS_A_SECOND * processors * seconds / Math.max(parks, 1));
    double budgetShare = Math.max(calm * calm, LEAST_BUDGET_SHARE);
    allowedFrames = (long) (FRAMES_A_SECOND * processors * budgetShare);
    labelled.adapt((long) (allowedFrames * seconds));
    others.adapt((long) (allowedFrames * seconds) / OTHERS_DIVISOR);
    budgetStart = now;
    parks = 0;
    if (labelled.isThinned()) {
      Log.warnOnce(
          "thinned waits",
          "virtual threads wait too often for the agent to take every stack: profiles keep their"
              + " totals and long waits their spans, but some short waits get no span");
    }
  }

  /** Whether a cut is due before its time. */
  boolean isFull() {
    int waits = labelled.walked.size() + others.walked.size();
    return stacks.isFull() || events.hasManyMounts() || waits > MAX_WAITS_IN_A_CHUNK;
  }

  /** The Java IDs of the carriers. */
  List<Long> carrierIds() {
    List<Long> ids = new ArrayList<>();
    events.carriers().forEach(carrier -> ids.add(Wait.idOf(carrier.thread)));
    return ids;
  }

  /** Gives a chunk all up to its cut, and keeps the rest for the next. */
  void writeTo(VirtualThreadEvents out, long cut, WaitWriter waits) {
    writeMounts(out, cut);
    for (WaitGroup group : new WaitGroup[] {labelled, others}) {
      group.walked.removeIf(wait -> waits.write(wait, cut));
    }
    for (CarrierLog carrier : events.carriers()) {
      // One that has ended since the cut may have samples in the next chunk.
      if (carrier.hadEnded) {
        events.forget(carrier);
        countsSeen.remove(carrier);
      }
      carrier.hadEnded = !carrier.thread.isAlive();
    }
    stacks.clear();
  }

  private void writeMounts(VirtualThreadEvents out, long cut) {
    // Those under way first, so that one which ends meanwhile is seen in either place.
    List<Mount> mounts = new ArrayList<>();
    for (CarrierLog carrier : events.carriers()) {
      Mount current = carrier.current(System.nanoTime());
      if (current != null) {
        mounts.add(current);
      }
    }
    List<Mount> ended = events.takeMounts();
    ended.addAll(mountsAtCut);
    mounts.addAll(ended);
    Map<Long, StackTraceElement[]> stillNeeded = new HashMap<>();
    for (Mount mount : mounts) {
      StackTraceElement[] stack = mountedStacks.getOrDefault(mount.start, mount.resumedStack());
      out.addMount(Wait.idOf(mount.carrier), mount.thread, mount.start, mount.end, stack);
      if (stack != null && mount.end + CUT_SLACK_NANOS > cut) {
        stillNeeded.put(mount.start, stack);
      }
    }
    mountedStacks.clear();
    mountedStacks.putAll(stillNeeded);
    ended.removeIf(mount -> mount.end + CUT_SLACK_NANOS <= cut);
    mountsAtCut = ended;
  }
}
