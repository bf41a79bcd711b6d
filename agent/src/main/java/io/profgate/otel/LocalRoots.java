package io.profgate.otel;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Remembers each span's local root, which neither a span nor a context can tell. Recent spans are
 * in a fixed table, where a lookup is one read. Those pushed out before they end move to a map.
 */
final class LocalRoots {
  private static final int SLOTS = 4096;
  private static final int MAX_LONG_LIVED = 65_536;

  private static final class Known {
    final String spanId;
    final String rootId;
    volatile boolean ended;

    Known(String spanId, String rootId) {
      this.spanId = spanId;
      this.rootId = rootId;
    }
  }

  private final AtomicReferenceArray<Known> recent = new AtomicReferenceArray<>(SLOTS);
  private final Map<String, String> longLived = new ConcurrentHashMap<>();

  void started(String spanId, String rootId) {
    Known evicted = recent.getAndSet(slot(spanId), new Known(spanId, rootId));
    if (evicted != null && !evicted.ended) {
      if (longLived.size() >= MAX_LONG_LIVED) {
        // Spans are being leaked. Labels stay right, and only lack their root.
        longLived.clear();
      }
      longLived.put(evicted.spanId, evicted.rootId);
    }
  }

  void ended(String spanId) {
    Known known = recent.get(slot(spanId));
    if (known != null && known.spanId.equals(spanId)) {
      known.ended = true;
    } else {
      longLived.remove(spanId);
    }
  }

  /** The local root's ID, or null if it is unknown. */
  String rootOf(String spanId) {
    Known known = recent.get(slot(spanId));
    return known != null && known.spanId.equals(spanId) ? known.rootId : longLived.get(spanId);
  }

  private static int slot(String spanId) {
    return spanId.hashCode() & SLOTS - 1;
  }
}
