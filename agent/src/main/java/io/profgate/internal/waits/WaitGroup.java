package io.profgate.internal.waits;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/**
 * The parks of some virtual threads, sampled within a budget. A parked stack cannot change, so one
 * walk serves a whole park.
 *
 * <p>Two things keep the cost bounded, and neither biases a total. When walks would pass the
 * budget, each park's walk is put off by a random part of a longer interval: long parks are still
 * all walked, and a short one that is walked stands for the whole interval. When too many threads
 * are parked at once, only a random share of them is followed, and each stands for the others.
 */
final class WaitGroup {
  /** A walk costs about a microsecond for each frame, and as much as so many frames by itself. */
  static final int FRAMES_OF_A_WALK = 20;

  /** A longer delay would put a park's time into a later chunk. Past it, parks are left out. */
  private static final int MAX_STRETCH = 64;

  private static final int MAX_THINNING = 4096;

  /** Those whose stacks were taken, and that no chunk has all of yet. */
  final List<Wait> walked = new ArrayList<>();

  private final List<Wait> open = new ArrayList<>();
  private final Watches watches;
  private final StackTable stacks;
  private final VirtualSlots slots;
  private final int maxOpen;
  private final long intervalNanos;
  private double share = 1;

  /** The interval between the walks of a thread that keeps parking, in turns of the sampler. */
  private int thinning = 1;

  private long spentFrames;

  WaitGroup(ThreadEvents events, StackTable stacks, int maxOpen, long intervalNanos) {
    watches = events.watches;
    slots = events.slots;
    this.stacks = stacks;
    this.maxOpen = maxOpen;
    this.intervalNanos = intervalNanos;
  }

  /** Whether some parks are left out. */
  boolean isThinned() {
    return thinning > 1 || share < 1;
  }

  /** For a park that this turn is the first to see. Returns null if it is left out. */
  Wait offer(Thread thread, long start, long now, long gapNanos, double standsFor) {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    double draw = random.nextDouble();
    int stretch = Math.min(thinning, MAX_STRETCH);
    if (draw >= share || random.nextInt(thinning) >= stretch) {
      return null;
    }
    Wait wait = new Wait(thread, start);
    wait.standsFor = standsFor * thinning / stretch;
    wait.draw = draw;
    wait.chance = share;
    wait.gapNanos = gapNanos;
    wait.leastNanos = gapNanos + (stretch - 1) * intervalNanos;
    // Half a turn early, so that a turn that is a little early does not miss it.
    wait.due = now + random.nextInt(stretch) * intervalNanos - intervalNanos / 2;
    watches.add(wait);
    open.add(wait);
    return wait;
  }

  /** Takes the stack of a wait that was just offered, before it can end, if it is due. */
  void walkIfDue(Wait wait, long now, long maxFrames) {
    if (wait.stack == null && wait.due - now <= 0 && !wait.isOver() && spentFrames <= maxFrames) {
      walk(wait);
    }
    while (open.size() > maxOpen) {
      halveShare();
    }
  }

  /** Lets go of the waits that are over, and takes the stacks that are due. */
  void advance(long now, long maxFrames) {
    open.removeIf(wait -> wait.isOver() && unwatch(wait));
    for (int i = 0; i < open.size(); i++) {
      walkIfDue(open.get(i), now, maxFrames);
    }
    if (open.size() < maxOpen / 4) {
      share = Math.min(1, 2 * share);
    }
  }

  private boolean unwatch(Wait wait) {
    watches.remove(wait);
    return true;
  }

  private void halveShare() {
    share /= 2;
    walked.removeIf(wait -> wait.draw >= share && !wait.isOver());
    open.removeIf(wait -> (wait.draw >= share || wait.isOver()) && unwatch(wait));
    open.forEach(wait -> wait.chance = Math.min(wait.chance, share));
  }

  private void walk(Wait wait) {
    long before = System.nanoTime();
    // First, since the thread's span may end at any moment, and must know that it was sampled.
    slots.sampled(Wait.idOf(wait.thread), before);
    Object blocker = LockSupport.getBlocker(wait.thread);
    StackTraceElement[] stack = wait.thread.getStackTrace();
    long halfway = before + (System.nanoTime() - before) / 2;
    spentFrames += FRAMES_OF_A_WALK + stack.length;
    // The JDK holds a thread back while it is walked, so an early end means a later stack.
    if (stack.length == 0 || wait.isOver() && wait.end - halfway < 0) {
      wait.due = before + Long.MAX_VALUE / 2;
      return;
    }
    wait.setBlocker(blocker);
    wait.stack = stacks.intern(stack);
    walked.add(wait);
  }

  long spentFrames() {
    return spentFrames;
  }

  /** Fits the walks to what they were allowed since the last call. */
  void adapt(long allowedFrames) {
    for (long spent = spentFrames; spent > allowedFrames && thinning < MAX_THINNING; spent /= 2) {
      thinning *= 2;
    }
    if (spentFrames < allowedFrames / 3 && thinning > 1) {
      thinning /= 2;
    }
    spentFrames = 0;
  }
}
