package io.profgate.internal.labels;

import io.profgate.internal.base.Counter;
import io.profgate.internal.base.Percent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The scoped labels in force, and the stack of whoever submitted the task. Immutable. */
final class LabelSet {
  static final int MAX_LABELS = 32;
  static final int MAX_KEY_LENGTH = 128;
  static final int MAX_VALUE_LENGTH = 1024;
  private static final int MAX_CALLER_FRAMES = 128;
  private static final int MAX_CALLERS = 4;
  private static final int CALLER_BYTES = 1024;
  private static final String CALLER_KEY = "profgate.caller";
  private static final LabelSet NONE = new LabelSet(new String[0], new Throwable[0]);

  private final String[] pairs;

  /** The latest submitter first. Frames are resolved only for tasks that were sampled. */
  private final Throwable[] callers;

  private LabelSet(String[] pairs, Throwable[] callers) {
    this.pairs = pairs;
    this.callers = callers;
  }

  /** Adds keys and values, which replace those of {@code outer}. That may be null. */
  static LabelSet with(LabelSet outer, String[] added) {
    LabelSet base = outer == null ? NONE : outer;
    int size = base.pairs.length;
    String[] pairs = Arrays.copyOf(base.pairs, Math.min(size + added.length, 2 * MAX_LABELS));
    for (int i = 0; i < added.length; i += 2) {
      String key = added[i];
      String value = i + 1 < added.length ? added[i + 1] : null;
      int at = 0;
      while (at < size && !pairs[at].equals(key)) {
        at += 2;
      }
      if (value == null || !isAllowed(key) || at == 2 * MAX_LABELS) {
        Counter.LABELS_DROPPED.add(1);
        continue;
      }
      pairs[at] = key;
      pairs[at + 1] =
          value.length() > MAX_VALUE_LENGTH ? value.substring(0, MAX_VALUE_LENGTH) : value;
      size = Math.max(size, at + 2);
    }
    return new LabelSet(size == pairs.length ? pairs : Arrays.copyOf(pairs, size), base.callers);
  }

  private static boolean isAllowed(String key) {
    return key != null
        && !key.isEmpty()
        && key.length() <= MAX_KEY_LENGTH
        && !key.equals(CALLER_KEY);
  }

  /** The labels for a task that this thread submits; null if there are none. */
  static LabelSet forTask(LabelSet own, boolean withStack) {
    LabelSet base = own == null ? NONE : own;
    if (!withStack) {
      return base.callers.length == 0 ? own : new LabelSet(base.pairs, NONE.callers);
    }
    Throwable[] callers = new Throwable[Math.min(base.callers.length + 1, MAX_CALLERS)];
    callers[0] = new Throwable();
    System.arraycopy(base.callers, 0, callers, 1, callers.length - 1);
    return new LabelSet(base.pairs, callers);
  }

  /** Roughly the heap that this keeps alive. */
  int weight() {
    int bytes = 48 + callers.length * CALLER_BYTES;
    for (int i = 1; i < pairs.length; i += 2) {
      bytes += 48 + pairs[i].length();
    }
    return bytes;
  }

  /** The labels as a query string. */
  String query() {
    Map<String, String> labels = new LinkedHashMap<>();
    for (int i = 0; i < pairs.length; i += 2) {
      labels.put(pairs[i], pairs[i + 1]);
    }
    if (callers.length > 0) {
      labels.put(CALLER_KEY, callerFrames());
    }
    return Percent.query(labels);
  }

  private String callerFrames() {
    List<String> frames = new ArrayList<>();
    for (int i = 0; i < callers.length; i++) {
      StackTraceElement[] stack = callers[i].getStackTrace();
      for (int at = submitterIndex(stack);
          at < stack.length && frames.size() < MAX_CALLER_FRAMES;
          at++) {
        StackTraceElement frame = stack[at];
        if (i + 1 < callers.length && frame.getClassName().startsWith("io.profgate.Carried")) {
          // The submitter was itself a task: its own submitter takes the place of the pool's
          // frames.
          break;
        }
        frames.add(
            frame.getClassName()
                + "."
                + frame.getMethodName()
                + ":"
                + Math.max(frame.getLineNumber(), 0));
      }
    }
    return String.join(";", frames);
  }

  /** The first frame below the agent's wrappers, which may be reached by reflection. */
  private static int submitterIndex(StackTraceElement[] stack) {
    int at = 0;
    while (at < stack.length && !isCarrier(stack[at])) {
      at++;
    }
    while (at < stack.length && isCarrier(stack[at])) {
      at++;
    }
    return at == stack.length ? 0 : at;
  }

  private static boolean isCarrier(StackTraceElement frame) {
    String owner = frame.getClassName();
    return owner.equals("io.profgate.Carrier")
        || owner.equals("io.profgate.CarryingExecutorService");
  }
}
