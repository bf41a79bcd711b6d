package io.profgate.internal.labels;

import io.profgate.internal.base.Hex;
import java.util.Objects;

/** An activation in numbers. One instance is reused while a store is read or written. */
final class Entry {
  private static final String[] NO_SPAN = new String[4];
  private static final char[] DIGITS = "0123456789abcdef".toCharArray();
  private static final int MAX_TAG_LENGTH = 69;

  long threadId;
  long start;
  long end;
  long traceHigh;
  long traceLow;
  long span;
  long root;
  boolean sampled;
  boolean resumes;
  LabelSet labels;

  private String parsedTraceId;
  private String parsedRootId;

  Entry set(long thread, Activation activation, long endNanos) {
    String[] known = activation.ids();
    String[] ids = known == null ? NO_SPAN : known;
    threadId = thread;
    start = activation.start;
    end = Math.max(endNanos, start);
    if (!Objects.equals(ids[0], parsedTraceId)) {
      parsedTraceId = ids[0];
      traceHigh = Hex.parseLong(parsedTraceId, 0);
      traceLow = Hex.parseLong(parsedTraceId, 16);
    }
    if (!Objects.equals(ids[2], parsedRootId)) {
      parsedRootId = ids[2];
      root = Hex.parseLong(parsedRootId, 0);
    }
    span = Objects.equals(ids[1], parsedRootId) ? root : Hex.parseLong(ids[1], 0);
    sampled = ids[3] == null;
    resumes = activation.resumes;
    labels = activation.labels;
    return this;
  }

  /** The tag of a {@code profiler.Span} event, without its labels. */
  String tag(boolean open) {
    // Not a StringBuilder: its appends, inlined for each digit, keep the JIT busy for long.
    long[] words = {traceHigh, traceLow, span, root};
    char[] tag = new char[MAX_TAG_LENGTH];
    int length = 0;
    for (int digit = 0; digit < (root == 0 ? 48 : 64); digit++) {
      if (digit == 32 || digit == 48) {
        tag[length++] = '-';
      }
      tag[length++] = DIGITS[(int) (words[digit / 16] >>> 60 - digit % 16 * 4) & 15];
    }
    if (!sampled && span != 0) {
      tag[length++] = '!';
    }
    if (resumes) {
      tag[length++] = '~';
    }
    if (open) {
      tag[length++] = '+';
    }
    return new String(tag, 0, length);
  }
}
