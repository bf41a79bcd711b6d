package io.profgate.internal.labels;

import io.profgate.internal.base.Counter;
import io.profgate.internal.jfr.SampleTimes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongUnaryOperator;

/**
 * The reading side of all threads' logs. The thread that makes it drains it every so often, and at
 * each cut writes the activations that a sample fell into. Memory is bounded: a full store asks for
 * an early cut, and past twice its size the writers drop and count.
 */
public final class Collector {
  static volatile Collector active;

  private static final AtomicInteger IDS = new AtomicInteger();
  private static final int UNDRAINED_BYTES = 128;
  private static final int MAX_QUERY_BYTES_PER_CHUNK = 8 << 20;

  /** A sample taken just before a cut can land in the next chunk. */
  private static final long CUT_SLACK_NANOS = 20_000_000;

  /** Receives an activation that was sampled, in ticks. */
  public interface SpanWriter {
    void write(long threadKey, long start, long end, String tag);
  }

  private static final class Tracked {
    final Thread thread;
    final long threadId;
    final List<Activation> open = new ArrayList<>();
    Activation seen = Activation.blank(null);

    @SuppressWarnings("deprecation") // threadId() needs Java 19.
    Tracked(Thread thread) {
      this.thread = thread;
      threadId = thread.getId();
    }
  }

  final int id = IDS.incrementAndGet();
  private final Thread reader = Thread.currentThread();
  private final Queue<Tracked> arrivals = new ConcurrentLinkedQueue<>();
  private final List<Tracked> threads = new ArrayList<>();
  private final AtomicLong backlog = new AtomicLong();
  private final Entry scratch = new Entry();
  private volatile long bufferBytes;
  private volatile boolean virtualThreads;
  private EntryStore store = new EntryStore();

  /** Starts collecting, or changes the limits. */
  public void activate(long buffer, boolean withVirtualThreads) {
    bufferBytes = buffer;
    virtualThreads = withVirtualThreads;
    active = this;
  }

  /** Ends collecting for good. Idle threads still refer to this, so it lets go of all it holds. */
  public void close() {
    if (active == this) {
      active = null;
    }
    discard();
    threads.clear();
  }

  /** On a writer's thread: the head of its new list, or null if it is not to write one now. */
  Activation register(Thread thread) {
    if (!virtualThreads && thread.getClass().getName().equals("java.lang.VirtualThread")) {
      return null;
    }
    if (!reserve(2)) {
      Counter.ACTIVATIONS_DROPPED.add(1);
      return null;
    }
    Tracked tracked = new Tracked(thread);
    Activation head = tracked.seen;
    arrivals.add(tracked);
    return head;
  }

  /** On a writer's thread: asks for room for more entries. */
  boolean reserve(int entries) {
    long limit = bufferBytes / UNDRAINED_BYTES;
    if (backlog.get() >= limit) {
      return false;
    }
    long after = backlog.addAndGet(entries);
    if (after >= limit / 4 && after - entries < limit / 4) {
      LockSupport.unpark(reader);
    }
    return true;
  }

  /** Whether a cut is due before its time. */
  public boolean isFull() {
    return store.bytes() >= bufferBytes;
  }

  /** Moves ended activations into the store, unless that has no room. */
  public void drain() {
    if (store.bytes() < 2 * bufferBytes) {
      drainAll();
    }
  }

  /** Forgets ended activations, for when nothing is being recorded. */
  public void discard() {
    drainAll();
    store = new EntryStore();
  }

  private void drainAll() {
    long reserved = backlog.get();
    for (Tracked arrival = arrivals.poll(); arrival != null; arrival = arrivals.poll()) {
      threads.add(arrival);
    }
    threads.removeIf(tracked -> !follow(tracked));
    backlog.addAndGet(-reserved);
  }

  /** Returns whether the thread may still write. */
  private boolean follow(Tracked tracked) {
    boolean alive = tracked.thread.isAlive();
    if (!tracked.open.isEmpty()) {
      tracked.open.removeIf(open -> storeIfEnded(tracked, open, alive));
    }
    Activation seen = tracked.seen;
    for (Activation next = seen.next; next != null; next = seen.next) {
      // An open activation must not keep all later ones alive.
      Activation.NEXT.lazySet(seen, null);
      seen = next;
      tracked.seen = seen;
      if (!storeIfEnded(tracked, seen, alive)) {
        tracked.open.add(seen);
      }
    }
    return alive;
  }

  private boolean storeIfEnded(Tracked tracked, Activation activation, boolean threadAlive) {
    long end = activation.end;
    if (end == Activation.OPEN && threadAlive) {
      return false;
    }
    store.add(
        scratch.set(
            tracked.threadId, activation, end == Activation.OPEN ? System.nanoTime() : end));
    return true;
  }

  /** Writes the activations that a chunk's samples fell into, and forgets those it has passed. */
  public void label(
      Map<Long, SampleTimes> samples, LongUnaryOperator toTicks, long cutTicks, SpanWriter out) {
    drainAll();
    Selection selection = new Selection(samples, toTicks, cutTicks, out);
    EntryStore spent = store;
    store = new EntryStore();
    spent.consume(
        entry -> {
          selection.offer(entry, toTicks.applyAsLong(entry.end));
          if (toTicks.applyAsLong(entry.end + CUT_SLACK_NANOS) > cutTicks) {
            store.add(entry);
          }
        });
    for (Tracked tracked : threads) {
      for (Activation open : tracked.open) {
        selection.offer(scratch.set(tracked.threadId, open, open.start), Long.MAX_VALUE);
      }
    }
  }

  private static final class Selection {
    private final Map<Long, SampleTimes> samples;
    private final LongUnaryOperator toTicks;
    private final long cutTicks;
    private final SpanWriter out;
    private long threadId = -1;
    private SampleTimes times;
    private long queryBytes;

    Selection(
        Map<Long, SampleTimes> samples, LongUnaryOperator toTicks, long cutTicks, SpanWriter out) {
      this.samples = samples;
      this.toTicks = toTicks;
      this.cutTicks = cutTicks;
      this.out = out;
    }

    void offer(Entry entry, long end) {
      if (entry.threadId != threadId) {
        threadId = entry.threadId;
        times = samples.get(threadId);
      }
      long start = toTicks.applyAsLong(entry.start);
      if (times == null || start > cutTicks || !times.anyWithin(start, Math.min(end, cutTicks))) {
        return;
      }
      StringBuilder tag = entry.tag(end > cutTicks);
      if (entry.labels != null && queryBytes >= MAX_QUERY_BYTES_PER_CHUNK) {
        Counter.LABELS_DROPPED.add(1);
      } else if (entry.labels != null) {
        String query = entry.labels.query();
        queryBytes += query.length();
        tag.append(query.isEmpty() ? "" : "?").append(query);
      }
      out.write(times.threadKey, start, Math.min(end, cutTicks), tag.toString());
    }
  }
}
