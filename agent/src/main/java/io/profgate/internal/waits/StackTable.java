package io.profgate.internal.waits;

import io.profgate.internal.base.Counter;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Takes threads' stacks, and keeps one copy of each stack and frame until the next cut. */
final class StackTable {
  /** At 4 bytes for each frame of a stack, and about 100 for each different frame. */
  private static final int MAX_BYTES = 4 << 20;

  private static final int FRAME_BYTES = 100;
  private static final StackTraceElement[] NONE = {};

  private final Map<List<StackTraceElement>, StackTraceElement[]> stacks = new HashMap<>();
  private final Map<StackTraceElement, StackTraceElement> frames = new HashMap<>();
  private int bytes;

  /** Equal stacks give the same array. Past the limit, a new one is empty. */
  StackTraceElement[] intern(StackTraceElement[] stack) {
    StackTraceElement[] known = stacks.get(Arrays.asList(stack));
    if (known != null) {
      return known;
    }
    if (bytes > MAX_BYTES) {
      Counter.WAITS_DROPPED.add(1);
      return NONE;
    }
    int framesBefore = frames.size();
    Arrays.setAll(stack, i -> frames.computeIfAbsent(stack[i], frame -> frame));
    bytes += Integer.BYTES * stack.length + FRAME_BYTES * (1 + frames.size() - framesBefore);
    stacks.put(Arrays.asList(stack), stack);
    return stack;
  }

  /** Whether a cut is due before its time. */
  boolean isFull() {
    return bytes > MAX_BYTES / 2;
  }

  void clear() {
    stacks.clear();
    frames.clear();
    bytes = 0;
  }
}
