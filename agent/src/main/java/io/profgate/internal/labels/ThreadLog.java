package io.profgate.internal.labels;

import io.profgate.internal.base.Counter;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.function.Function;
import java.util.function.ToIntFunction;

/**
 * The writing side of one thread's activations. Open ones form a chain that the collector can read.
 * Ended ones go onto a list that it follows, but only if a sample may have fallen into them. So the
 * usual activation costs one allocation and one clock read, and never locks or waits.
 */
final class ThreadLog implements LabelledThread {
  /** Deeper than this, scopes are being leaked. */
  static final int MAX_DEPTH = 1024;

  private static final int MAX_GRANT = 256;
  private static final int ENTRIES_PER_CURSOR = 1024;
  private static final AtomicReferenceFieldUpdater<Cursor, Activation> LAST =
      AtomicReferenceFieldUpdater.newUpdater(Cursor.class, Activation.class, "last");

  /**
   * Holds the latest activation. It is replaced every so often to keep it young, because G1 pays
   * with a memory fence for each reference that is stored into an old object.
   */
  static final class Cursor {
    volatile Activation last;
    int entries;
  }

  final Thread thread = Thread.currentThread();

  @SuppressWarnings("deprecation") // threadId() needs Java 19.
  final long threadId = thread.getId();

  /**
   * While the collector is full: covers the dropped activations, or outer labels would show there.
   */
  volatile Activation blind;

  private volatile Cursor cursor = new Cursor();
  private Tap tap;

  /** The tap's collector, if this thread writes to it. */
  private Collector collector;

  /** A virtual thread's place in that collector. */
  private Lease lease;

  private Activation tail;
  private ByteBuffer lastSampleTime;

  /** What a virtual thread has in its place, or null. */
  private VirtualSamples virtualSamples;

  /** Whether that knows that this thread has an activation. */
  private boolean isAnnounced;

  /** Samples before this time may not show in {@link #lastSampleTime}. */
  private long tappedNanos;

  /** Entries that may still be appended without asking the collector. */
  private int credit;

  private int grant = 1;

  /** The latest activation, which may have ended. Any thread may follow its parents. */
  Activation last() {
    return cursor.last;
  }

  /** The innermost open activation, or null. */
  Activation current() {
    Activation open = cursor.last;
    while (open != null && open.end != Activation.OPEN) {
      open = open.parent;
    }
    return open;
  }

  @Override
  public Thread thread() {
    return thread;
  }

  @Override
  public Object request() {
    Activation open = current();
    if (open == null || open.span == null) {
      return null;
    }
    while (open.parent != null) {
      open = open.parent;
    }
    return open;
  }

  Activation enter(
      Activation current, Object span, Function<Object, String[]> reader, LabelSet labels) {
    if (lease != null && current == null && !lease.resume()) {
      collector = null;
      tap = null;
      lease = null;
    }
    if (tap != Tap.active) {
      changeTap();
    }
    Activation parent = current;
    if (parent != null && parent.depth >= MAX_DEPTH) {
      endInside(-1);
      Counter.ACTIVATIONS_DROPPED.add(MAX_DEPTH + 1);
      parent = null;
    }
    Activation entered = new Activation(this, parent, span, reader, labels);
    if (collector != null) {
      entered.start = Activation.now();
      entered.resumes = (parent == null || parent.span == null) && resumesRequest(entered);
      announce(true);
    }
    Cursor at = cursor;
    if (++at.entries < ENTRIES_PER_CURSOR) {
      LAST.lazySet(at, entered);
    } else {
      at = new Cursor();
      at.last = entered;
      cursor = at;
    }
    return entered;
  }

  @SuppressWarnings("unchecked") // Core.enterSpan says so.
  private boolean resumesRequest(Activation outermost) {
    Object span = outermost.span;
    if (span == null || span instanceof String[] || !(outermost.reader instanceof ToIntFunction)) {
      return false;
    }
    int requestHash = ((ToIntFunction<Object>) outermost.reader).applyAsInt(span);
    return requestHash != 0 && tap.resumptions.resumes(requestHash, outermost.start);
  }

  private void announce(boolean hasActivation) {
    if (virtualSamples != null && isAnnounced != hasActivation) {
      isAnnounced = hasActivation;
      virtualSamples.addLabelled(threadId, hasActivation ? 1 : -1);
    }
  }

  /** Any thread may end an activation. Its own thread also ends those left open inside it. */
  void exit(Activation activation) {
    if (activation.end != Activation.OPEN) {
      return;
    }
    if (thread != Thread.currentThread()) {
      endFromAnotherThread(activation);
      return;
    }
    if (tap != Tap.active) {
      changeTap();
    }
    if (cursor.last != activation) {
      endInside(activation.depth);
    }
    end(activation);
    if (lease != null && activation.parent == null) {
      announce(false);
      lease.pause();
    }
  }

  private void endInside(int depth) {
    for (Activation inner = cursor.last;
        inner != null && inner.depth > depth;
        inner = inner.parent) {
      if (inner.end == Activation.OPEN) {
        end(inner);
      }
    }
  }

  private void end(Activation activation) {
    if (collector == null
        || !activation.resumes && Math.max(lastSample(), tappedNanos) < activation.start) {
      Activation.END.lazySet(activation, Activation.UNSAMPLED);
    } else {
      endAndLog(activation);
    }
  }

  /** No sample of this thread is later. */
  private long lastSample() {
    if (lastSampleTime != null) {
      return lastSampleTime.getLong(0);
    }
    return virtualSamples == null ? Long.MAX_VALUE : virtualSamples.lastSample(threadId);
  }

  private void endAndLog(Activation activation) {
    long now = Activation.now();
    // While the tracer still knows the local root. It also lets go of the span and its attributes.
    String[] ids = activation.ids();
    Activation.END.lazySet(activation, now);
    Activation.SPAN.lazySet(activation, ids);
    if (credit > 0 || renewCredit(activation)) {
      credit--;
      append(activation);
    }
  }

  private static void endFromAnotherThread(Activation activation) {
    Tap active = Tap.active;
    if (Activation.END.compareAndSet(activation, Activation.OPEN, Activation.now())
        && active != null
        && activation.start != Activation.UNTIMED) {
      active.collector.addEndedElsewhere(activation);
    }
  }

  private void append(Activation ended) {
    Activation.NEXT.lazySet(tail, ended);
    tail = ended;
  }

  private boolean renewCredit(Activation ended) {
    Activation cover = blind;
    if (collector.reserve(grant)) {
      credit = grant;
      grant = Math.min(grant * 2, MAX_GRANT);
      if (cover != null) {
        append(cover);
        blind = null;
      }
      return true;
    }
    Counter.ACTIVATIONS_DROPPED.add(1);
    Activation wider = Activation.blank(this);
    wider.start = cover == null ? ended.start : Math.min(cover.start, ended.start);
    wider.end = ended.end;
    blind = wider;
    Activation.END.lazySet(ended, Activation.UNSAMPLED);
    return false;
  }

  /**
   * The JDK starts these with the first request that waits for a socket, and OpenTelemetry's agent
   * hands them that request's span for ever.
   */
  private boolean isJdksPoller() {
    return thread.getName().startsWith("SubPoller-");
  }

  private void changeTap() {
    Tap active = Tap.active;
    boolean isVirtual = thread.getClass().getName().equals("java.lang.VirtualThread");
    boolean writes = active != null && (!isVirtual || active.virtualThreads && !isJdksPoller());
    if (!writes || collector != active.collector) {
      collector = null;
      blind = null;
      credit = 0;
      Lease wanted = writes && isVirtual ? new Lease() : null;
      tail = writes ? active.collector.register(this, wanted) : null;
      lease = tail == null ? null : wanted;
      if (writes && tail == null) {
        // No room for now. The tap stays as it was, so the next activation asks again.
        return;
      }
    }
    // That view is the OS thread's, which a virtual thread does not keep.
    boolean hasView = writes && !isVirtual && active.lastSampleTimes != null;
    lastSampleTime = hasView ? active.lastSampleTimes.get() : null;
    announce(false);
    virtualSamples = writes && isVirtual ? active.virtualSamples : null;
    announce(current() != null);
    collector = writes ? active.collector : null;
    tap = active;
    if (writes) {
      timeOpenActivations();
    }
  }

  /** Those that began while nothing was collected start now, the outer ones first. */
  private void timeOpenActivations() {
    tappedNanos = Activation.now();
    long start = tappedNanos;
    for (Activation open = current(); open != null; open = open.parent) {
      if (open.start == Activation.UNTIMED) {
        open.start = start;
        start -= 2;
      }
    }
  }
}
