package io.profgate.internal.labels;

import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;

/** A stretch of one thread's time, with its span and labels. Also a node of that thread's log. */
final class Activation {
  static final long OPEN = 0;

  /** In place of an end: it is over, and no sample fell into it. */
  static final long UNSAMPLED = 2;

  /** In place of a start: it began while nothing was collected. */
  static final long UNTIMED = 0;

  static final AtomicLongFieldUpdater<Activation> END =
      AtomicLongFieldUpdater.newUpdater(Activation.class, "end");
  static final AtomicReferenceFieldUpdater<Activation, Activation> NEXT =
      AtomicReferenceFieldUpdater.newUpdater(Activation.class, Activation.class, "next");

  final ThreadLog log;
  final Activation parent;
  final short depth;

  /** Null where no span is active. The root is also null where it is unknown. */
  final String traceId;

  final String spanId;
  final String rootId;
  final boolean sampled;
  final LabelSet labels;

  long start;
  volatile long end;
  volatile Activation next;

  /** The collector's own: whether it has taken this into its store. */
  boolean stored;

  Activation(
      ThreadLog log,
      Activation parent,
      String traceId,
      String spanId,
      String rootId,
      boolean sampled,
      LabelSet labels) {
    this.log = log;
    this.parent = parent;
    this.depth = (short) (parent == null ? 0 : parent.depth + 1);
    this.traceId = traceId;
    this.spanId = spanId;
    this.rootId = rootId;
    this.sampled = sampled;
    this.labels = labels;
  }

  /** An activation with no span and no labels. */
  static Activation blank(ThreadLog log) {
    return new Activation(log, null, null, null, null, true, null);
  }

  /** The time, made odd so that it equals none of the markers. */
  static long now() {
    return System.nanoTime() | 1;
  }
}
