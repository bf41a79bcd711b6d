package io.profgate.internal.labels;

import java.nio.ByteBuffer;
import java.util.function.Supplier;

/** Where threads write their activations, and what the engine of the moment can tell them. */
final class Tap {
  /** Null while nothing is collected. */
  static volatile Tap active;

  final Collector collector;
  final Resumptions resumptions = new Resumptions();

  /** Whether samples can name a virtual thread. */
  final boolean virtualThreads;

  /** Null unless the agent itself follows virtual threads. */
  final VirtualSamples virtualSamples;

  /** Gives the calling thread a view of the time of its last sample. Null if the engine cannot. */
  final Supplier<ByteBuffer> lastSampleTimes;

  Tap(
      Collector collector,
      boolean virtualThreads,
      VirtualSamples virtualSamples,
      Supplier<ByteBuffer> lastSampleTimes) {
    this.collector = collector;
    this.virtualThreads = virtualThreads;
    this.virtualSamples = virtualSamples;
    this.lastSampleTimes = lastSampleTimes;
  }
}
