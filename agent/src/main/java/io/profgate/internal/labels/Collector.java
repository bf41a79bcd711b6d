package io.profgate.internal.labels;

import io.profgate.internal.base.Counter;
import io.profgate.internal.jfr.SampleTimes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * The reading side of all threads' logs. The thread that makes it drains it every so often, and at
 * each cut writes the activations that a sample fell into. Memory is bounded: a full store asks for
 * an early cut, and past twice its size the writers drop and count. A virtual thread is followed
 * only while it has an open activation, and so many at most.
 */
public final class Collector {
  private static final int UNDRAINED_BYTES = 128;
  private static final int TRACKED_THREAD_BYTES = 128;
  private static final int MAX_QUERY_BYTES_PER_CHUNK = 8 << 20;

  /** A sample taken just before a cut can land in the next chunk. */
  private static final long CUT_SLACK_NANOS = 20_000_000;

  /** Receives an activation that was sampled, in ticks. */
  public interface SpanWriter {
    void write(long threadKey, long start, long end, String tag);
  }

  private static final class Tracked {
    final ThreadLog log;

    /** Null for a platform thread. */
    final Lease lease;

    Activation seen = Activation.blank(null);

    Tracked(ThreadLog log, Lease lease) {
      this.lease = lease;
      this.log = log;
    }
  }

  private final Thread reader = Thread.currentThread();
  private final Queue<Tracked> arrivals = new ConcurrentLinkedQueue<>();
  private final Queue<Activation> endedElsewhere = new ConcurrentLinkedQueue<>();
  private final List<Tracked> threads = new ArrayList<>();
  private final AtomicLong backlog = new AtomicLong();
  private final AtomicLong leases = new AtomicLong();
  private final Entry scratch = new Entry();
  private volatile long bufferBytes;
  private volatile List<LabelledThread> platformThreads = Collections.emptyList();
  private boolean platformThreadsChanged;
  private EntryStore store = new EntryStore();

  /**
   * Starts collecting, or adapts to another engine.
   *
   * @param virtualSamples is null unless the agent itself follows virtual threads
   * @param lastSampleTimes gives the calling thread a view of its last sample's time; may be null
   */
  public void activate(
      long buffer,
      boolean virtualThreads,
      VirtualSamples virtualSamples,
      Supplier<ByteBuffer> lastSampleTimes) {
    bufferBytes = buffer;
    Tap active = Tap.active;
    if (active == null
        || active.collector != this
        || active.virtualThreads != virtualThreads
        || active.virtualSamples != virtualSamples
        || active.lastSampleTimes != lastSampleTimes) {
      Tap.active = new Tap(this, virtualThreads, virtualSamples, lastSampleTimes);
    }
  }

  /** Ends collecting for good. Idle threads still refer to this, so it lets go of all it holds. */
  public void close() {
    Tap active = Tap.active;
    if (active != null && active.collector == this) {
      Tap.active = null;
    }
    discard();
    threads.clear();
    platformThreads = Collections.emptyList();
  }

  /** Those that have had a span or labels, as of the last drain. On any thread. */
  public List<LabelledThread> platformThreads() {
    return platformThreads;
  }

  /** On a writer's thread: the head of its new list, or null if there is no room. */
  Activation register(ThreadLog log, Lease lease) {
    boolean tooManyThreads = lease != null && leases.get() >= bufferBytes / TRACKED_THREAD_BYTES;
    if (tooManyThreads || !reserve(2)) {
      Counter.ACTIVATIONS_DROPPED.add(1);
      return null;
    }
    if (lease != null) {
      leases.incrementAndGet();
    }
    Tracked tracked = new Tracked(log, lease);
    Activation head = tracked.seen;
    arrivals.add(tracked);
    return head;
  }

  /** On any thread but the activation's own. */
  void addEndedElsewhere(Activation activation) {
    if (reserve(1)) {
      endedElsewhere.add(activation);
    } else {
      Counter.ACTIVATIONS_DROPPED.add(1);
    }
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

  private void admitArrivals() {
    for (Tracked arrival = arrivals.poll(); arrival != null; arrival = arrivals.poll()) {
      threads.add(arrival);
      platformThreadsChanged |= arrival.lease == null;
    }
  }

  private void drainAll() {
    long reserved = backlog.get();
    admitArrivals();
    threads.removeIf(tracked -> !follow(tracked));
    for (Activation ended = endedElsewhere.poll(); ended != null; ended = endedElsewhere.poll()) {
      keep(ended, ended.end);
    }
    backlog.addAndGet(-reserved);
    if (platformThreadsChanged) {
      platformThreadsChanged = false;
      platformThreads =
          threads.stream()
              .filter(tracked -> tracked.lease == null)
              .map(tracked -> tracked.log)
              .collect(Collectors.toList());
    }
  }

  /** Returns whether the thread may still write. */
  private boolean follow(Tracked tracked) {
    boolean alive = tracked.log.thread.isAlive();
    boolean revoked = tracked.lease != null && tracked.lease.revokeIfIdle();
    for (Activation next = tracked.seen.next; next != null; next = next.next) {
      // An activation that the application still holds must not keep all later ones alive.
      Activation.NEXT.lazySet(tracked.seen, null);
      tracked.seen = next;
      keep(next, next.end);
    }
    if (!alive && !revoked) {
      List<Activation> left = new ArrayList<>();
      addUnlisted(tracked.log, left);
      left.forEach(last -> keep(last, last.end == Activation.OPEN ? System.nanoTime() : last.end));
    }
    boolean mayWrite = alive && !revoked;
    if (!mayWrite && tracked.lease != null) {
      leases.decrementAndGet();
    }
    platformThreadsChanged |= !mayWrite && tracked.lease == null;
    return mayWrite;
  }

  private void keep(Activation activation, long end) {
    if (!activation.stored && end != Activation.UNSAMPLED) {
      activation.stored = true;
      store.add(scratch.set(activation.log.threadId, activation, end));
    }
  }

  /** Adds a thread's activations that may not be on its list yet. */
  private static void addUnlisted(ThreadLog log, List<Activation> out) {
    for (Activation activation = log.last(); activation != null; activation = activation.parent) {
      if (activation.start != Activation.UNTIMED) {
        out.add(activation);
      }
    }
    Activation blind = log.blind;
    if (blind != null) {
      out.add(blind);
    }
  }

  /** Writes the activations that a chunk's samples fell into, and forgets those it has passed. */
  public void label(
      Map<Long, SampleTimes> samples, LongUnaryOperator toTicks, long cutTicks, SpanWriter out) {
    // The chains before the lists, so that an activation which ends meanwhile is seen in one of
    // them.
    admitArrivals();
    List<Activation> unlisted = new ArrayList<>();
    for (Tracked tracked : threads) {
      if (samples.containsKey(tracked.log.threadId)) {
        addUnlisted(tracked.log, unlisted);
      }
    }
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
    // Outer ones first, as a tie goes to the one written later.
    Collections.reverse(unlisted);
    for (Activation activation : unlisted) {
      long end = activation.end;
      if (!activation.stored && end != Activation.UNSAMPLED) {
        selection.offer(
            scratch.set(activation.log.threadId, activation, end),
            end == Activation.OPEN ? Long.MAX_VALUE : toTicks.applyAsLong(end));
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
      if (times == null || start > cutTicks) {
        return;
      }
      if (!entry.resumes && !times.anyWithin(start, Math.min(end, cutTicks))) {
        return;
      }
      String tag = entry.tag(end > cutTicks);
      out.write(
          times.threadKey,
          start,
          Math.min(end, cutTicks),
          entry.labels == null ? tag : withLabels(tag, entry.labels));
    }

    private String withLabels(String tag, LabelSet labels) {
      if (queryBytes >= MAX_QUERY_BYTES_PER_CHUNK) {
        Counter.LABELS_DROPPED.add(1);
        return tag;
      }
      String query = labels.query();
      queryBytes += query.length();
      return query.isEmpty() ? tag : tag + "?" + query;
    }
  }
}
