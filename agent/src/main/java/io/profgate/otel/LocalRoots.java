package io.profgate.otel;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Remembers each span's local root, which neither a span nor a context can tell. Recent spans are
 * in a fixed table. Those pushed out before they end move to a map.
 *
 * <p>The table holds numbers, since G1 spends over 100 ns on each young object that is stored into
 * an old array. Threads that race for a slot can lose a root, but never get another span's.
 */
final class LocalRoots {
  static final long UNKNOWN = 0;

  private static final int SLOTS = 4096;
  private static final int MAX_LONG_LIVED = 65_536;

  // A slot's words: the span while it is open, its root, and the XOR of both.
  private static final int OPEN = 0;
  private static final int ROOT = 1;
  private static final int CHECK = 2;
  private static final int WORDS = 3;

  private final AtomicLongArray recent = new AtomicLongArray(SLOTS * WORDS);
  private final Map<Long, Long> longLived = new ConcurrentHashMap<>();

  void started(long span, long root) {
    int slot = slot(span);
    long evicted = recent.getAndSet(slot + OPEN, span);
    if (evicted != 0) {
      keepLonger(evicted);
    }
    recent.lazySet(slot + ROOT, root);
    recent.lazySet(slot + CHECK, span ^ root);
  }

  private void keepLonger(long span) {
    if (longLived.size() >= MAX_LONG_LIVED) {
      // Spans are being leaked. Labels stay right, and only lack their root.
      longLived.clear();
    }
    longLived.put(span, rootOf(span));
  }

  /** Whether the span is among the recent ones, and has not ended. */
  boolean isOpen(long span) {
    return recent.get(slot(span) + OPEN) == span;
  }

  void ended(long span) {
    if (!recent.compareAndSet(slot(span) + OPEN, span, 0)) {
      longLived.remove(span);
    }
  }

  long rootOf(long span) {
    int slot = slot(span);
    long root = recent.get(slot + ROOT);
    if ((recent.get(slot + CHECK) ^ root) == span) {
      return root;
    }
    Long kept = longLived.get(span);
    return kept == null ? UNKNOWN : kept;
  }

  private static int slot(long span) {
    return (Long.hashCode(span) & SLOTS - 1) * WORDS;
  }
}
