package io.profgate.internal.labels;

import java.util.Objects;

/** An activation in numbers. One instance is reused while a store is read or written. */
final class Entry {
  private static final String[] NO_SPAN = new String[4];

  long threadId;
  long start;
  long end;
  long traceHigh;
  long traceLow;
  long span;
  long root;
  boolean sampled;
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
      traceHigh = parseHex(parsedTraceId, 0);
      traceLow = parseHex(parsedTraceId, 16);
    }
    if (!Objects.equals(ids[2], parsedRootId)) {
      parsedRootId = ids[2];
      root = parseHex(parsedRootId, 0);
    }
    span = Objects.equals(ids[1], parsedRootId) ? root : parseHex(ids[1], 0);
    sampled = ids[3] == null;
    labels = activation.labels;
    return this;
  }

  /** The tag of a {@code profiler.Span} event, without its labels. */
  StringBuilder tag(boolean open) {
    StringBuilder tag = new StringBuilder(72);
    appendHex(tag, traceHigh);
    appendHex(tag, traceLow);
    appendHex(tag.append('-'), span);
    if (root != 0) {
      appendHex(tag.append('-'), root);
    }
    return tag.append(sampled || span == 0 ? "" : "!").append(open ? "+" : "");
  }

  private static long parseHex(String text, int from) {
    long value = 0;
    if (text != null && text.length() >= from + 16) {
      for (int i = from; i < from + 16; i++) {
        int digit = text.charAt(i);
        // Letters have bit 6 set, and their low bits count from 1.
        value = value << 4 | (digit & 15) + (digit >> 6 & 1) * 9;
      }
    }
    return value;
  }

  private static void appendHex(StringBuilder out, long value) {
    for (int shift = 60; shift >= 0; shift -= 4) {
      out.append(Character.forDigit((int) (value >>> shift) & 15, 16));
    }
  }
}
