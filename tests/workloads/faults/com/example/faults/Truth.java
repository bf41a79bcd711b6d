package com.example.faults;

import io.opentelemetry.api.trace.Span;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;

/** What each request really waited for, and who really held it, by the program's own clock. */
final class Truth {
  private static final Queue<String> LINES = new ConcurrentLinkedQueue<>();

  private Truth() {}

  static long now() {
    return System.nanoTime();
  }

  /** Work with a fixed rhythm could fall in step with a sampler. */
  static int between(int least, int most) {
    return ThreadLocalRandom.current().nextInt(least, most + 1);
  }

  /** The request has been held up since {@code start}, in a method. The thing may be empty. */
  static void waited(String cause, String method, String thing, long start) {
    add(cause, method, thing, start);
  }

  /** A method has held a thing since {@code start}. */
  static void held(String method, String thing, long start) {
    add("held", method, thing, start);
  }

  static void forget() {
    LINES.clear();
  }

  static void write(Path file) throws IOException {
    Files.write(file, LINES);
  }

  private static void add(String cause, String method, String thing, long start) {
    String trace = Span.current().getSpanContext().getTraceId();
    LINES.add(String.join("\t", trace, cause, method, thing, "" + start, "" + now()));
  }
}
