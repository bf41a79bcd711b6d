package io.profgate.internal.weights;

import java.lang.ref.WeakReference;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Finds up to when garbage has been collected, by leaving a little of its own every so often. That
 * works alike with every collector, and needs no management API.
 */
final class CollectionWatch {
  private static final int MAX_MARKS = 4096;

  private static final class Mark extends WeakReference<Object> {
    final long nanos = System.nanoTime();

    Mark() {
      super(new Object());
    }
  }

  private final Deque<Mark> marks = new ArrayDeque<>();
  private long collectedUntilNanos = System.nanoTime();

  void leaveMark() {
    if (marks.size() == MAX_MARKS) {
      collectedUntilNanos();
    }
    if (marks.size() == MAX_MARKS) {
      marks.removeFirst();
    }
    marks.add(new Mark());
  }

  /** Objects that were allocated before this {@link System#nanoTime} have met a collection. */
  long collectedUntilNanos() {
    for (Mark mark : marks) {
      if (mark.get() == null) {
        collectedUntilNanos = mark.nanos;
      }
    }
    marks.removeIf(mark -> mark.nanos - collectedUntilNanos <= 0);
    return collectedUntilNanos;
  }
}
