package io.profgate.internal.jfr;

import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/**
 * Threads, stacks and states that the agent adds to the pools of one of async-profiler's chunks.
 */
final class AddedConstants {
  /**
   * Hands out keys that async-profiler's own never reach. They go on from chunk to chunk, since the
   * JDK's reader takes a key of the chunk before to mean the same again.
   */
  static final class Keys implements LongSupplier {
    private static final int FIRST = 1 << 23;
    private int count;

    @Override
    public long getAsLong() {
      return FIRST + (count++ & FIRST - 1);
    }
  }

  private static final class Pool {
    final Output entries = new Output(256);
    int count;
  }

  private final Metadata metadata;
  private final LongSupplier keys;
  private final Map<String, Pool> pools = new LinkedHashMap<>();
  private final Map<StackTraceElement[], Long> stacks = new IdentityHashMap<>();
  private final Map<StackTraceElement, Long> frameMethods = new IdentityHashMap<>();
  private final Map<String, Long> methods = new HashMap<>();
  private final Map<String, Long> classes = new HashMap<>();
  private final Map<String, Long> symbols = new HashMap<>();
  private long javaFrameType;

  AddedConstants(Metadata metadata, LongSupplier keys) {
    this.metadata = metadata;
    this.keys = keys;
  }

  private long add(String type, Consumer<Output> value) {
    Pool pool = pools.computeIfAbsent(type, absent -> new Pool());
    long key = keys.getAsLong();
    value.accept(pool.entries.varint(key));
    pool.count++;
    return key;
  }

  /** A thread with no ID of the system's, which is what marks it as virtual. */
  long virtualThread(String name, long javaId) {
    return add("java.lang.Thread", out -> out.string(name).varint(0).string(name).varint(javaId));
  }

  long state(String name) {
    return add("jdk.types.ThreadState", out -> out.string(name));
  }

  /** The same array gives the same key. */
  long stack(StackTraceElement[] frames) {
    return stacks.computeIfAbsent(frames, this::addStack);
  }

  private long addStack(StackTraceElement[] frames) {
    if (javaFrameType == 0) {
      // A walk does not tell how a frame ran.
      javaFrameType = add("jdk.types.FrameType", out -> out.string("Java"));
    }
    return add(
        "jdk.types.StackTrace",
        out -> {
          out.u8(0).varint(frames.length);
          for (StackTraceElement frame : frames) {
            long method = frameMethods.computeIfAbsent(frame, this::method);
            out.varint(method).varint(Math.max(frame.getLineNumber(), 0));
            out.varint(0).varint(javaFrameType);
          }
        });
  }

  private long method(StackTraceElement frame) {
    long owner = type(frame.getClassName());
    long name = symbol(frame.getMethodName());
    // Nor does it tell a method's parameters.
    long descriptor = symbol("()V");
    return methods.computeIfAbsent(
        owner + " " + name,
        absent -> add("jdk.types.Method", out -> out.varints(owner, name, descriptor, 0).u8(0)));
  }

  long type(String className) {
    return classes.computeIfAbsent(
        className,
        absent -> {
          long name = symbol(className.replace('.', '/'));
          return add("java.lang.Class", out -> out.varints(0, name, 0, 0));
        });
  }

  private long symbol(String text) {
    return symbols.computeIfAbsent(
        text, absent -> add("jdk.types.Symbol", out -> out.string(text)));
  }

  /** Writes a checkpoint after the one at this offset, and returns the offset of the last. */
  int writeCheckpoint(Output out, long ticks, int previous) {
    if (pools.isEmpty()) {
      return previous;
    }
    int event = out.beginEvent(JfrChunk.CHECKPOINT_TYPE);
    // Its start, duration, distance to the one before and flags.
    out.varints(ticks, 0, previous - event).u8(0).varint(pools.size());
    pools.forEach(
        (type, pool) -> {
          out.varints(metadata.find(type).id, pool.count);
          out.copy(pool.entries.array(), 0, pool.entries.size());
        });
    out.endEvent(event);
    return event;
  }
}
