package io.profgate.internal.waits;

import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * What the hooks know of each virtual thread, in a table of numbers that its ID indexes. So a
 * thread costs no memory of its own, and a hook stores no reference. IDs are consecutive, and two
 * threads share a slot only if they are 65,536 apart. The one that ran last then owns it, and the
 * other's state reads as unknown.
 */
final class VirtualSlots {
  static final int SLOTS = 1 << 16;
  static final long UNKNOWN = 0;
  static final int CARRIER_BITS = 10;

  /** While it is mounted, its ID and its carrier's number, which is even. Else an odd time. */
  private static final int STATE = 0;

  /** The thread that was last unmounted, and in which of the sampler's turns. */
  private static final int LISTED = 1;

  private static final int READY = 2;
  private static final int SAMPLED = 3;
  private static final int WORDS = 4;
  private static final int TURN_BITS = 16;

  private final AtomicLongArray words = new AtomicLongArray(SLOTS * WORDS);

  /** Counts, so that a shared slot never hides a thread that has labels. */
  private final AtomicIntegerArray labelled = new AtomicIntegerArray(SLOTS);

  /** Returns whether it may have been parked. The write is a fence: see {@link ParkSampler}. */
  boolean mount(long id, int carrier) {
    return (words.getAndSet(at(id, STATE), (id << CARRIER_BITS | carrier) << 1) & 1) != 0;
  }

  /** Returns whether this is its first unmount in this turn. */
  boolean unmount(long id, long now, int turn) {
    long listing = id << TURN_BITS | turn & (1 << TURN_BITS) - 1;
    boolean isFirst = words.get(at(id, LISTED)) != listing;
    words.lazySet(at(id, LISTED), listing);
    words.lazySet(at(id, STATE), now | 1);
    return isFirst;
  }

  /** When its current park began, or UNKNOWN if it is mounted or another has the slot. */
  long parkedSince(long id) {
    long state = words.get(at(id, STATE));
    return (state & 1) != 0 && words.get(at(id, LISTED)) >>> TURN_BITS == id ? state : UNKNOWN;
  }

  /** The number of its carrier, or -1. Only the thread itself can rely on the answer. */
  int carrierOf(long id) {
    long state = words.get(at(id, STATE));
    boolean isOwn = (state & 1) == 0 && state >>> CARRIER_BITS + 1 == id;
    return isOwn ? (int) (state >>> 1) & (1 << CARRIER_BITS) - 1 : -1;
  }

  /** Taking a thread's stack makes the JDK submit it again, and the first time counts. */
  void ready(long id, long now) {
    long state = words.get(at(id, STATE));
    long ready = words.get(at(id, READY));
    if ((state & 1) == 0 || ready < state || ready > now) {
      words.lazySet(at(id, READY), now | 1);
    }
  }

  /** It will be ready within the millisecond after these, unless it is woken before. */
  void timeOut(long id, int millis) {
    long since = parkedSince(id);
    if (since != UNKNOWN) {
      words.lazySet(at(id, READY), since + (millis + 1) * 1_000_000L);
    }
  }

  /** It may lie ahead. One that lies before the current park means nothing. */
  long readySince(long id) {
    return words.get(at(id, READY));
  }

  void sampled(long id, long now) {
    words.lazySet(at(id, SAMPLED), now);
  }

  long lastSample(long id) {
    return words.get(at(id, SAMPLED));
  }

  void addLabelled(long id, int change) {
    labelled.addAndGet((int) id & SLOTS - 1, change);
  }

  boolean isLabelled(long id) {
    return labelled.get((int) id & SLOTS - 1) > 0;
  }

  private static int at(long id, int word) {
    return ((int) id & SLOTS - 1) * WORDS + word;
  }
}
