package com.example.timed;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Collectors;

/** What the workload really did, by its own clock. */
final class Truth {
  private record Entry(
      String name, SpanContext span, String parentId, String thread, long start, long end) {}

  private static final Queue<Entry> SPANS = new ConcurrentLinkedQueue<>();
  private static final Queue<Entry> CALLS = new ConcurrentLinkedQueue<>();

  private Truth() {}

  static long now() {
    return ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now());
  }

  /** Notes that a method, which began at {@code start}, is returning. */
  static void call(String method, long start) {
    SpanContext current = Span.current().getSpanContext();
    CALLS.add(entry(method, current, current.getSpanId(), start));
  }

  static void span(String name, Span span, Span parent, long start) {
    String parentId = parent.getSpanContext().isValid() ? parent.getSpanContext().getSpanId() : "";
    SPANS.add(entry(name, span.getSpanContext(), parentId, start));
  }

  static void forget() {
    SPANS.clear();
    CALLS.clear();
  }

  static void write(Path file) throws IOException {
    Files.writeString(file, "{\"spans\": " + json(SPANS) + ", \"calls\": " + json(CALLS) + "}");
  }

  private static Entry entry(String name, SpanContext span, String parentId, long start) {
    return new Entry(name, span, parentId, Thread.currentThread().getName(), start, now());
  }

  private static String json(Queue<Entry> entries) {
    String format =
        """
        {"name": "%s", "trace_id": "%s", "span_id": "%s", "parent_id": "%s", "thread": "%s",
         "start_ns": %d, "end_ns": %d}\
        """;
    return entries.stream()
        .map(
            e ->
                format.formatted(
                    e.name,
                    e.span.getTraceId(),
                    e.span.getSpanId(),
                    e.parentId,
                    e.thread,
                    e.start,
                    e.end))
        .collect(Collectors.joining(",\n", "[", "]"));
  }
}
