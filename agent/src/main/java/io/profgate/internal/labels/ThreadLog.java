package io.profgate.internal.labels;

import io.profgate.internal.base.Counter;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * The writing side of one thread's activations: a linked list that the collector follows. An entry
 * costs an allocation and a clock read, an exit a clock read. Neither locks nor waits.
 */
final class ThreadLog {
  /** Deeper than this, scopes are being leaked. */
  static final int MAX_DEPTH = 1024;

  private static final int FIRST_GRANT = 4;
  private static final int MAX_GRANT = 256;

  private final Thread thread = Thread.currentThread();
  private Activation last;
  private Collector collector;

  /** Entries that may still be linked without asking the collector. */
  private int credit;

  private int grant = FIRST_GRANT;

  /** While the collector is full: the list's tail, which hides outer labels that would be wrong. */
  private Activation blind;

  /** The innermost open activation, or null. */
  Activation current() {
    Activation open = last;
    while (open != null && open.end != Activation.OPEN) {
      open = open.parent;
    }
    return open;
  }

  Activation enter(
      Activation current,
      String traceId,
      String spanId,
      String rootId,
      boolean sampled,
      LabelSet labels) {
    Activation parent = current;
    if (parent != null && parent.depth >= MAX_DEPTH) {
      endInside(-1, System.nanoTime());
      Counter.ACTIVATIONS_DROPPED.add(MAX_DEPTH + 1);
      parent = null;
    }
    Activation entered = new Activation(this, parent, traceId, spanId, rootId, sampled, labels);
    if (credit > 0 && collector == Collector.active) {
      credit--;
      link(last, entered);
    } else {
      linkWithNewCredit(entered);
    }
    last = entered;
    return entered;
  }

  /** Any thread may end an activation. Its own thread also ends those left open inside it. */
  void exit(Activation activation) {
    if (activation.end != Activation.OPEN) {
      return;
    }
    boolean own = thread == Thread.currentThread();
    // An activation that nobody collects needs no true time.
    long now = own && collector == null ? 1 : System.nanoTime();
    if (own && last != activation) {
      endInside(activation.depth, now);
    }
    activation.endAt(now);
  }

  private void endInside(int depth, long now) {
    for (Activation inner = last; inner != null && inner.depth > depth; inner = inner.parent) {
      inner.endAt(now);
    }
  }

  private void link(Activation tail, Activation entry) {
    entry.collectorId = collector.id;
    entry.start = System.nanoTime();
    Activation.NEXT.lazySet(tail, entry);
  }

  private void linkWithNewCredit(Activation entered) {
    Activation tail = blind != null ? blind : last;
    Collector active = Collector.active;
    credit = 0;
    if (active != collector) {
      blind = null;
      tail = active == null ? null : active.register(thread);
      collector = tail == null ? null : active;
    }
    if (collector == null) {
      return;
    }
    if (!collector.reserve(grant)) {
      Counter.ACTIVATIONS_DROPPED.add(1);
      if (blind == null) {
        blind = Activation.blank(this);
        link(tail, blind);
      }
      return;
    }
    credit = grant - 1;
    grant = Math.min(grant * 2, MAX_GRANT);
    if (blind != null) {
      blind.endAt(System.nanoTime());
      blind = null;
    }
    linkWithAncestors(tail, entered);
  }

  /** Links an entry, after any open ones around it that began while nothing was collected. */
  private void linkWithAncestors(Activation tail, Activation entered) {
    Deque<Activation> unlinked = new ArrayDeque<>(2);
    for (Activation open = entered;
        open != null && open.collectorId != collector.id;
        open = open.parent) {
      if (open.end == Activation.OPEN) {
        unlinked.push(open);
      }
    }
    Activation previous = tail;
    for (Activation entry : unlinked) {
      Activation.NEXT.lazySet(entry, null);
      link(previous, entry);
      previous = entry;
    }
  }
}
