package io.profgate.internal.engine;

import io.profgate.internal.jfr.JfrChunk;
import io.profgate.internal.settings.Event;
import io.profgate.internal.settings.Settings;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongUnaryOperator;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** A recorder that yields JFR chunks. One thread drives it. */
public interface Engine {
  /** The largest chunk that the agent takes onto the application's heap. */
  int MAX_CHUNK_BYTES = 32 << 20;

  String name();

  /** Starts recording, and returns the events that it took on. With none, it has not started. */
  Set<Event> start(Settings settings, Set<Event> events) throws IOException;

  /** Finishes the chunk under way and goes on recording. */
  void cut(Consumer<JfrChunk> sink) throws IOException;

  /** Finishes the chunk under way and stops. Leaves nothing open, even when it throws. */
  void stop(Consumer<JfrChunk> sink) throws IOException;

  /** Whether the chunk under way has grown so large that it should be cut before its time. */
  boolean isFull() throws IOException;

  /** Converts {@link System#nanoTime} to the ticks of the chunk that was last given out. */
  LongUnaryOperator clock();

  /** Accepts the names of the event types that belong in this run's chunks. */
  Predicate<String> eventFilter();

  /** Whether its CPU samples are of Java threads in Java code alone. */
  boolean samplesOnlyJava();

  /** The interval to which the agent is to thin this run's waits, in nanoseconds; 0 for none. */
  long lockInterval();

  /** Whether the next cut is one whose chunk lists the live objects. */
  boolean listsLiveObjectsAtCut();

  /** Whether samples name a virtual thread rather than its carrier. */
  boolean seesVirtualThreads();

  /**
   * Gives the calling thread a view of its last sample's {@link System#nanoTime}; null if unknown.
   */
  Supplier<ByteBuffer> lastSampleTimes();
}
