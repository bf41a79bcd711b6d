package io.profgate.internal.labels;

/** What the labels and the sampler of virtual threads tell each other. */
public interface VirtualSamples {
  /** On the virtual thread itself: no sample of it is later than this. */
  long lastSample(long threadId);

  /** Adds 1 as a thread's outermost activation begins, and -1 as it ends. */
  void addLabelled(long threadId, int change);
}
