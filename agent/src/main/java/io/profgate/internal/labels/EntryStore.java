package io.profgate.internal.labels;

import io.profgate.internal.jfr.Input;
import io.profgate.internal.jfr.Output;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedList;
import java.util.function.Consumer;

/** Ended activations that wait for the cut, at 6 to 45 bytes each. It leaves out what repeats. */
final class EntryStore {
  private static final int PAGE_BYTES = 32 * 1024;
  private static final int MAX_ENTRY_BYTES = 72;
  private static final int NEW_THREAD = 1;
  private static final int NEW_TRACE = 2;
  private static final int NEW_ROOT = 4;
  private static final int NEW_SPAN = 8;
  private static final int SPAN_IS_ROOT = 16;
  private static final int NEW_LABELS = 32;
  private static final int SAMPLED = 64;
  private static final int RESUMES = 128;

  private final Deque<Output> pages = new ArrayDeque<>();
  private final Deque<LabelSet> labelSets = new LinkedList<>();
  private final Entry previous = new Entry();
  private long bytes;

  long bytes() {
    return bytes;
  }

  void add(Entry entry) {
    Output page = pages.peekLast();
    if (page == null || page.size() > PAGE_BYTES - MAX_ENTRY_BYTES) {
      page = new Output(PAGE_BYTES);
      pages.add(page);
      bytes += PAGE_BYTES;
    }
    int flags = flags(entry);
    long step = entry.start - previous.start;
    page.u8(flags).varint(step << 1 ^ step >> 63).varint(entry.end - entry.start);
    if ((flags & NEW_THREAD) != 0) {
      page.varint(entry.threadId);
    }
    if ((flags & NEW_TRACE) != 0) {
      page.fixed(entry.traceHigh).fixed(entry.traceLow);
    }
    if ((flags & NEW_ROOT) != 0) {
      page.fixed(entry.root);
    }
    if ((flags & NEW_SPAN) != 0) {
      page.fixed(entry.span);
    }
    if ((flags & NEW_LABELS) != 0) {
      labelSets.add(entry.labels);
      bytes += 24 + (entry.labels == null ? 0 : entry.labels.weight());
    }
    previous.threadId = entry.threadId;
    previous.start = entry.start;
    previous.traceHigh = entry.traceHigh;
    previous.traceLow = entry.traceLow;
    previous.root = entry.root;
    previous.span = entry.span;
    previous.labels = entry.labels;
  }

  private int flags(Entry entry) {
    int spanFlag = entry.span == previous.span ? 0 : NEW_SPAN;
    return (entry.threadId == previous.threadId ? 0 : NEW_THREAD)
        | (entry.traceHigh == previous.traceHigh && entry.traceLow == previous.traceLow
            ? 0
            : NEW_TRACE)
        | (entry.root == previous.root ? 0 : NEW_ROOT)
        | (entry.span == entry.root ? SPAN_IS_ROOT : spanFlag)
        | (entry.labels == previous.labels ? 0 : NEW_LABELS)
        | (entry.sampled ? SAMPLED : 0)
        | (entry.resumes ? RESUMES : 0);
  }

  /** Reads all entries in order, freeing each page as it goes. The store is spent afterwards. */
  void consume(Consumer<Entry> reader) {
    Entry entry = new Entry();
    for (Output page = pages.poll(); page != null; page = pages.poll()) {
      Input in = new Input(page.array(), 0);
      while (in.position() < page.size()) {
        read(in, entry);
        reader.accept(entry);
      }
    }
  }

  private void read(Input in, Entry entry) {
    int flags = in.u8();
    long step = in.varint();
    entry.start += step >>> 1 ^ -(step & 1);
    entry.end = entry.start + in.varint();
    entry.sampled = (flags & SAMPLED) != 0;
    entry.resumes = (flags & RESUMES) != 0;
    if ((flags & NEW_THREAD) != 0) {
      entry.threadId = in.varint();
    }
    if ((flags & NEW_TRACE) != 0) {
      entry.traceHigh = in.fixed();
      entry.traceLow = in.fixed();
    }
    if ((flags & NEW_ROOT) != 0) {
      entry.root = in.fixed();
    }
    if ((flags & NEW_SPAN) != 0) {
      entry.span = in.fixed();
    } else if ((flags & SPAN_IS_ROOT) != 0) {
      entry.span = entry.root;
    }
    if ((flags & NEW_LABELS) != 0) {
      entry.labels = labelSets.poll();
    }
  }
}
