package io.profgate.internal.labels;

/** A platform thread that has had a span or labels. Any thread may ask. */
public interface LabelledThread {
  Thread thread();

  /** Stands for the thread's outermost activation; null unless a span is current. */
  Object request();
}
