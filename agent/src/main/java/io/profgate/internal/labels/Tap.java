package io.profgate.internal.labels;

import java.nio.ByteBuffer;
import java.util.function.Supplier;

/** Where threads write their activations, and what the engine of the moment can tell them. */
final class Tap {
  /** Null while nothing is collected. */
  static volatile Tap active;

  final Collector collector;
  final boolean virtualThreads;

  /** Gives the calling thread a view of the time of its last sample. Null if the engine cannot. */
  final Supplier<ByteBuffer> lastSampleTimes;

  Tap(Collector collector, boolean virtualThreads, Supplier<ByteBuffer> lastSampleTimes) {
    this.collector = collector;
    this.virtualThreads = virtualThreads;
    this.lastSampleTimes = lastSampleTimes;
  }
}
