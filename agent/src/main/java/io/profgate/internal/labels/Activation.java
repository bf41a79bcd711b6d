package io.profgate.internal.labels;

import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import java.util.function.Function;

/** A stretch of one thread's time, with its span and labels. Also a node of that thread's log. */
final class Activation {
  static final long OPEN = 0;

  /** In place of an end: it is over, and no sample fell into it. */
  static final long UNSAMPLED = 2;

  /** In place of a start: it began while nothing was collected. */
  static final long UNTIMED = 0;

  static final AtomicLongFieldUpdater<Activation> END =
      AtomicLongFieldUpdater.newUpdater(Activation.class, "end");
  static final AtomicReferenceFieldUpdater<Activation, Object> SPAN =
      AtomicReferenceFieldUpdater.newUpdater(Activation.class, Object.class, "span");
  static final AtomicReferenceFieldUpdater<Activation, Activation> NEXT =
      AtomicReferenceFieldUpdater.newUpdater(Activation.class, Activation.class, "next");

  final ThreadLog log;
  final Activation parent;
  final short depth;

  /** Reads the span's IDs. That is put off, as most activations are never sampled. */
  final Function<Object, String[]> reader;

  final LabelSet labels;

  /** The tracer's own span, or once it has been read its IDs. Null where no span is active. */
  volatile Object span;

  long start;
  volatile long end;
  volatile Activation next;

  /** Whether its request goes on here after a gap. See {@link Resumptions}. */
  boolean resumes;

  /** The collector's own: whether it has taken this into its store. */
  boolean stored;

  Activation(
      ThreadLog log,
      Activation parent,
      Object span,
      Function<Object, String[]> reader,
      LabelSet labels) {
    this.log = log;
    this.parent = parent;
    this.depth = (short) (parent == null ? 0 : parent.depth + 1);
    SPAN.lazySet(this, span);
    this.reader = reader;
    this.labels = labels;
  }

  /** An activation with no span and no labels. */
  static Activation blank(ThreadLog log) {
    return new Activation(log, null, null, null, null);
  }

  /** The span's IDs as {@link io.profgate.internal.Core#enterSpan} describes them, or null. */
  String[] ids() {
    Object known = span;
    return known == null || known instanceof String[] ? (String[]) known : reader.apply(known);
  }

  /** The time, made odd so that it equals none of the markers. */
  static long now() {
    return System.nanoTime() | 1;
  }
}
